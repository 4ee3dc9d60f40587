// Which modules each shader module, shader object and pipeline holds. Each has copies, which outlast their
// source.
#include <stdlib.h>
#include <string.h>

#include "tracer.h"

enum { ID_BOUND_OFFSET = 12, HEADER_BYTES = 20 };

// The opcodes are those of `_DECLARATIONS` in testrack/core/vulkan/instructions.py.
static U64 body_hash(const char* code, size_t size) {
  size_t start = HEADER_BYTES;
  for (U32 word; start + sizeof word <= size; start += (word >> 16) * sizeof word) {
    memcpy(&word, code + start, sizeof word);
    U32 opcode = word & 0xffff;
    bool is_declaration = opcode == 10 || opcode == 11 || (opcode >= 14 && opcode <= 17) || opcode == 331;
    if (!is_declaration || !(word >> 16)) break;
  }
  U32 digest[8];
  if (start > size) start = size;
  sha256(code + start, size - start, digest);
  return (U64)digest[0] << 32 | digest[1];
}

static void add_code(Modules* modules, const void* code, size_t size) {
  if (!code || size < HEADER_BYTES) return;
  Module module;
  sha256(code, size, module.sha256);
  module.size = size;
  module.body_hash = body_hash((const char*)code, size);
  memcpy(&module.id_bound, (const char*)code + ID_BOUND_OFFSET, sizeof module.id_bound);
  modules_add(modules, &module, 0);
}

static void add_known(Modules* modules, const Device* device, Kind kind, U64 handle) {
  lock();
  modules_add_all(modules, object_find(&device->objects, kind, handle));
  unlock();
}

// A driver can refuse a module that is never run.
static void report_loaded(const Module* module) {
  char buffer[2 * MODULE_FIELDS_BYTES];
  Record record = record_start(buffer, sizeof buffer, "load");
  record_module(&record, module);
  record_send(&record);
}

// The object takes the modules over.
static void remember(Device* device, Kind kind, U64 handle, Modules modules) {
  for (size_t i = 0; i < modules.count; i++) report_loaded(&modules.each[i]);
  lock();
  Object* object = object_renew(&device->objects, kind, handle);
  if (object) object->work.modules = modules;
  else free(modules.each);
  unlock();
}

static void remember_code(Device* device, Kind kind, U64 handle, const void* code, size_t size) {
  Modules modules = {NULL, 0, 0};
  add_code(&modules, code, size);
  remember(device, kind, handle, modules);
}

static void remember_pipeline(Device* device, U64 handle, U32 stage_count,
                              const PipelineShaderStageCreateInfo* stages,
                              const PipelineLibraryCreateInfoKHR* libraries) {
  Modules modules = {NULL, 0, 0};
  for (U32 i = 0; libraries && i < libraries->libraryCount; i++) {
    add_known(&modules, device, PIPELINE, libraries->pLibraries[i]);
  }
  for (U32 i = 0; stages && i < stage_count; i++) {
    const ShaderModuleCreateInfo* inlined =
        (const ShaderModuleCreateInfo*)in_chain(stages[i].pNext, STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
    if (stages[i].module) add_known(&modules, device, SHADER_MODULE, stages[i].module);
    else if (inlined) add_code(&modules, inlined->pCode, inlined->codeSize);
  }
  remember(device, PIPELINE, handle, modules);
}

Result vkCreateShaderModule(Ptr handle, const ShaderModuleCreateInfo* info, Ptr allocator, U64* made) {
  Device* device = used(device_of(handle));
  Result result = NEXT(device, CreateShaderModule)(handle, info, allocator, made);
  if (result == SUCCESS) remember_code(device, SHADER_MODULE, *made, info->pCode, info->codeSize);
  return checked(result);
}

Result vkCreateShadersEXT(Ptr handle, U32 count, const ShaderCreateInfoEXT* infos, Ptr allocator, U64* made) {
  Device* device = used(device_of(handle));
  Result result = NEXT(device, CreateShadersEXT)(handle, count, infos, allocator, made);
  for (U32 i = 0; result >= SUCCESS && i < count; i++) {
    const void* code = infos[i].codeType == SHADER_CODE_TYPE_SPIRV_EXT ? infos[i].pCode : NULL;
    remember_code(device, SHADER_OBJECT, made[i], code, infos[i].codeSize);
  }
  return checked(result);
}

Result vkCreateComputePipelines(Ptr handle, U64 cache, U32 count, const ComputePipelineCreateInfo* infos,
                                Ptr allocator, U64* made) {
  Device* device = used(device_of(handle));
  Result result = NEXT(device, CreateComputePipelines)(handle, cache, count, infos, allocator, made);
  for (U32 i = 0; result >= SUCCESS && i < count; i++)
    remember_pipeline(device, made[i], 1, &infos[i].stage, NULL);
  return checked(result);
}

Result vkCreateGraphicsPipelines(Ptr handle, U64 cache, U32 count, const GraphicsPipelineCreateInfo* infos,
                                 Ptr allocator, U64* made) {
  Device* device = used(device_of(handle));
  Result result = NEXT(device, CreateGraphicsPipelines)(handle, cache, count, infos, allocator, made);
  for (U32 i = 0; result >= SUCCESS && i < count; i++) {
    const void* libraries = in_chain(infos[i].pNext, STRUCTURE_TYPE_PIPELINE_LIBRARY_CREATE_INFO_KHR);
    remember_pipeline(device, made[i], infos[i].stageCount, infos[i].pStages,
                      (const PipelineLibraryCreateInfoKHR*)libraries);
  }
  return checked(result);
}

Result vkCreateRayTracingPipelinesKHR(Ptr handle, U64 deferral, U64 cache, U32 count,
                                      const RayTracingPipelineCreateInfoKHR* infos, Ptr allocator,
                                      U64* made) {
  Device* device = used(device_of(handle));
  Result result =
      NEXT(device, CreateRayTracingPipelinesKHR)(handle, deferral, cache, count, infos, allocator, made);
  for (U32 i = 0; result >= SUCCESS && i < count; i++) {
    remember_pipeline(device, made[i], infos[i].stageCount, infos[i].pStages, infos[i].pLibraryInfo);
  }
  return checked(result);
}
