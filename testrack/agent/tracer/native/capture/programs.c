// Compute pipelines and shader objects, with their code.
#include "capture.h"

enum { HEADER_BYTES = 20, STAGE_SPECIALIZATION = 1, SHADER_SPECIALIZATION = 5 };

static Shader* new_shader(Capture* capture, const void* code, size_t size) {
  if (!code || size < HEADER_BYTES) return NULL;
  Shader* shader = (Shader*)lasting(capture, sizeof(Shader));
  shader->size = (U32)size;
  shader->code = (U32*)memcpy(lasting(capture, size), code, size);
  Variable* variables;
  shader->variable_count = find_variables(shader->code, shader->size / 4, &variables);
  size = shader->variable_count * sizeof(Variable);
  shader->variables = (Variable*)memcpy(lasting(capture, size), variables, size);
  free(variables);
  return shader;
}

U32 module_entry(Shader* shader) {
  if (!shader || shader->entry) return shader ? shader->entry : 0;
  U32 sizes[2] = {shader->size, shader->variable_count};
  size_t pages_size = page_count(shader->size) * sizeof(U32);
  U32* pages = (U32*)allocated(pages_size);
  Piece pieces[] = {{sizes, sizeof sizes},
                    {shader->variables, shader->variable_count * sizeof(Variable)},
                    {pages, pages_size}};
  if (store_pages(shader->code, shader->size, pages)) shader->entry = append(TAG_MODULE, pieces, 3);
  free(pages);
  return shader->entry;
}

static void remember_program(Capture* capture, Known kind, U64 handle, Shader* shader,
                             const void* constants) {
  const SpecializationInfo* info = (const SpecializationInfo*)constants;
  Program* program = (Program*)remember(capture, kind, handle, sizeof(Program));
  program->shader = shader;
  for (U32 i = 0; info && i < info->mapEntryCount; i++) {
    const SpecializationMapEntry* entry = &info->pMapEntries[i];
    program->specialization +=
        (U32)hash_of(~(U64)entry->constantID << 32, info->pData + entry->offset, entry->size);
  }
}

static Result create_module(Ptr device, const ShaderModuleCreateInfo* info, Ptr allocator, U64* made) {
  Result result = BELOW(capture_of(device), CreateShaderModule)(device, info, allocator, made);
  if (result != SUCCESS) return result;
  Capture* capture = enter(device);
  remember_program(capture, KNOWN_MODULE, *made, new_shader(capture, info->pCode, info->codeSize), NULL);
  leave();
  return result;
}

static Result create_pipelines(Ptr device, U64 cache, U32 count, const ComputePipelineCreateInfo* infos,
                               Ptr allocator, U64* made) {
  Result result =
      BELOW(capture_of(device), CreateComputePipelines)(device, cache, count, infos, allocator, made);
  Capture* capture = enter(device);
  for (U32 i = 0; result >= SUCCESS && i < count; i++) {
    const PipelineShaderStageCreateInfo* stage = &infos[i].stage;
    const Program* module = (const Program*)recall(capture, KNOWN_MODULE, stage->module);
    const ShaderModuleCreateInfo* inlined =
        (const ShaderModuleCreateInfo*)in_chain(stage->pNext, STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
    Shader* shader = module    ? module->shader
                     : inlined ? new_shader(capture, inlined->pCode, inlined->codeSize)
                               : NULL;
    remember_program(capture, KNOWN_PIPELINE, made[i], shader, stage->unread[STAGE_SPECIALIZATION]);
  }
  leave();
  return result;
}

static Result create_shaders(Ptr device, U32 count, const ShaderCreateInfoEXT* infos, Ptr allocator,
                             U64* made) {
  Result result = BELOW(capture_of(device), CreateShadersEXT)(device, count, infos, allocator, made);
  Capture* capture = enter(device);
  for (U32 i = 0; result >= SUCCESS && i < count; i++) {
    const void* code = infos[i].codeType == SHADER_CODE_TYPE_SPIRV_EXT ? infos[i].pCode : NULL;
    Shader* shader = new_shader(capture, code, infos[i].codeSize);
    remember_program(capture, KNOWN_SHADER, made[i], shader, infos[i].unread[SHADER_SPECIALIZATION]);
  }
  leave();
  return result;
}

static void bind_program(Ptr handle, Known kind, U64 bound) {
  Capture* capture = enter(handle);
  const Program *program = (const Program*)recall(capture, kind, bound), none = {NULL, 0};
  commands_of(capture, handle)->program = program ? *program : none;
  leave();
}

static void bind_pipeline(Ptr handle, U32 point, U64 pipeline) {
  if (point == PIPELINE_BIND_POINT_COMPUTE) bind_program(handle, KNOWN_PIPELINE, pipeline);
  BELOW(capture_of(handle), CmdBindPipeline)(handle, point, pipeline);
}

static void bind_shaders(Ptr handle, U32 count, const U32* stages, const U64* shaders) {
  for (U32 i = 0; i < count; i++) {
    if (stages[i] == SHADER_STAGE_COMPUTE_BIT) bind_program(handle, KNOWN_SHADER, shaders ? shaders[i] : 0);
  }
  BELOW(capture_of(handle), CmdBindShadersEXT)(handle, count, stages, shaders);
}

void hook_programs(Capture* capture) {
  REPLACE(CreateShaderModule, create_module);
  REPLACE(CreateComputePipelines, create_pipelines);
  REPLACE(CreateShadersEXT, create_shaders);
  REPLACE(CmdBindPipeline, bind_pipeline);
  REPLACE(CmdBindShadersEXT, bind_shaders);
}
