// The descriptors and push constants that a command buffer has bound for compute shaders.
#include "capture.h"

static U32 stages_at(U32 bind_point) {
  return bind_point == PIPELINE_BIND_POINT_COMPUTE ? (U32)SHADER_STAGE_COMPUTE_BIT : 0;
}

static void clear(BoundSet* bound) {
  free(bound->pushed);
  free(bound->offsets);
  memset(bound, 0, sizeof *bound);
}

void unbind(Commands* commands) {
  for (int i = 0; i < MOST_SETS; i++) clear(&commands->sets[i]);
}

static bool is_dynamic(const Binding* binding) {
  return binding->type == DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC ||
         binding->type == DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC;
}

static U32 offsets_before(const SetLayout* layout, const Binding* end) {
  U32 count = 0;
  for (const Binding* each = layout->bindings; each < end; each++)
    count += is_dynamic(each) ? each->count : 0;
  return count;
}

static void bind_sets(Capture* capture, Commands* commands, const BindDescriptorSetsInfo* info) {
  if (!(info->stageFlags & SHADER_STAGE_COMPUTE_BIT)) return;
  for (U32 i = 0, taken = 0; i < info->descriptorSetCount && info->firstSet + i < MOST_SETS; i++) {
    BoundSet* bound = &commands->sets[info->firstSet + i];
    clear(bound);
    const Set* set = (const Set*)recall(capture, KNOWN_SET, info->pDescriptorSets[i]);
    U32 count = set ? offsets_before(set->layout, set->layout->bindings + set->layout->count) : 0;
    if (taken + count > info->dynamicOffsetCount) continue;
    bound->handle = info->pDescriptorSets[i];
    bound->offsets = (U32*)allocated(count * sizeof(U32));
    for (U32 k = 0; k < count; k++) bound->offsets[k] = info->pDynamicOffsets[taken++];
  }
}

// A push changes only the descriptors that it names.
static Set* pushed_set(Capture* capture, Commands* commands, U64 pipeline_layout, U32 number) {
  const SetLayout* layout = set_layout_of(capture, pipeline_layout, number);
  if (!layout) return NULL;
  BoundSet* bound = &commands->sets[number];
  const SetLayout* old = bound->pushed ? bound->pushed->layout : NULL;
  if (!old || old->count != layout->count ||
      memcmp(old->bindings, layout->bindings, old->count * sizeof(Binding)) != 0) {
    clear(bound);
    bound->pushed = new_set(layout);
  }
  return bound->pushed;
}

static void push_set(Capture* capture, Commands* commands, const PushDescriptorSetInfo* info) {
  if (!(info->stageFlags & SHADER_STAGE_COMPUTE_BIT)) return;
  Set* set = pushed_set(capture, commands, info->layout, info->set);
  for (U32 i = 0; i < info->descriptorWriteCount; i++) write_set(capture, set, &info->pDescriptorWrites[i]);
}

static void push_template(Capture* capture, Commands* commands,
                          const PushDescriptorSetWithTemplateInfo* info) {
  if (!is_for_compute(capture, info->descriptorUpdateTemplate)) return;
  Set* set = pushed_set(capture, commands, info->layout, info->set);
  write_by_template(capture, set, info->descriptorUpdateTemplate, info->pData);
}

static void push_constants(Capture* capture, Commands* commands, const PushConstantsInfo* info) {
  (void)capture;
  if (!(info->stageFlags & SHADER_STAGE_COMPUTE_BIT)) return;
  if (info->offset + info->size > commands->push_bytes) commands->push_bytes = info->offset + info->size;
  if (info->offset < PUSH_BYTES)
    memcpy(commands->push + info->offset, info->pValues, LEAST(info->size, PUSH_BYTES - info->offset));
}

// Descriptor buffers take the place of all sets.
static void drop_sets(Capture* capture, Commands* commands, const U32* stages) {
  (void)capture;
  if (*stages & SHADER_STAGE_COMPUTE_BIT) unbind(commands);
}

// Without `found`, it only counts. A binding that cannot be followed gives one descriptor, with the reason.
U32 bound_descriptors(Capture* capture, const Commands* commands, const Variable* variable,
                      Descriptor* found) {
  const BoundSet* bound = variable->set < MOST_SETS ? &commands->sets[variable->set] : NULL;
  const Set* set = !bound          ? NULL
                   : bound->pushed ? bound->pushed
                                   : (Set*)recall(capture, KNOWN_SET, bound->handle);
  const Binding* binding = set ? binding_of(set->layout, variable->binding) : NULL;
  if (binding && binding->type == DESCRIPTOR_TYPE_SAMPLER) return 0;
  U32 late = DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT | DESCRIPTOR_BINDING_UPDATE_UNUSED_WHILE_PENDING_BIT;
  Gap gap = !binding                                                 ? GAP_UNBOUND
            : binding->type > DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC ? GAP_TYPE
            : binding->flags & late                                  ? GAP_LATE
                                                                     : NO_GAP;
  if (gap && found) {
    found->resource.gap = gap;
    found->resource.type = binding ? binding->type : (U32)DESCRIPTOR_TYPE_STORAGE_BUFFER;
  }
  if (gap) return 1;
  U32 count = 0;
  for (U32 i = 0; i < binding->count && binding->first + i < set->count; i++) {
    Descriptor descriptor = set->descriptors[binding->first + i];
    if (!descriptor.resource.gap && !is_alive(capture, &descriptor)) continue;
    if (is_dynamic(binding) && bound->offsets) {
      U64 offset = descriptor.resource.offset + bound->offsets[offsets_before(set->layout, binding) + i];
      descriptor = buffer_range(capture, binding->type, descriptor.handle, offset, descriptor.resource.size);
    }
    descriptor.resource.element = i;
    if (found) found[count] = descriptor;
    count++;
  }
  return count;
}

#define NOTE(name, note, info, ...)                  \
  Capture* capture = enter(handle);                  \
  note(capture, commands_of(capture, handle), info); \
  leave();                                           \
  BELOW(capture, name)(handle, __VA_ARGS__)

static void on_bind_sets(Ptr handle, U32 point, U64 layout, U32 first, U32 count, U64* sets, U32 offset_count,
                         U32* offsets) {
  BindDescriptorSetsInfo info = {0,     NULL, stages_at(point), layout, first,
                                 count, sets, offset_count,     offsets};
  NOTE(CmdBindDescriptorSets, bind_sets, &info, point, layout, first, count, sets, offset_count, offsets);
}

static void on_push_constants(Ptr handle, U64 layout, U32 stages, U32 offset, U32 size, Ptr values) {
  PushConstantsInfo info = {0, NULL, layout, stages, offset, size, values};
  NOTE(CmdPushConstants, push_constants, &info, layout, stages, offset, size, values);
}

static void on_buffer_offsets(Ptr handle, U32 point, U64 layout, U32 first, U32 count, Ptr indices,
                              Ptr offsets) {
  U32 stages = stages_at(point);
  NOTE(CmdSetDescriptorBufferOffsetsEXT, drop_sets, &stages, point, layout, first, count, indices, offsets);
}

static void on_buffer_offsets2(Ptr handle, BindDescriptorSetsInfo* info) {  // Its own struct starts alike.
  NOTE(CmdSetDescriptorBufferOffsets2EXT, drop_sets, &info->stageFlags, info);
}

#define HOOKS_WITH(suffix)                                                                             \
  static void on_push_set##suffix(Ptr handle, U32 point, U64 layout, U32 set, U32 count, Ptr writes) { \
    PushDescriptorSetInfo info = {                                                                     \
        0, NULL, stages_at(point), layout, set, count, (WriteDescriptorSet*)writes};                   \
    NOTE(CmdPushDescriptorSet##suffix, push_set, &info, point, layout, set, count, writes);            \
  }                                                                                                    \
  static void on_push_template##suffix(Ptr handle, U64 update, U64 layout, U32 set, Ptr data) {        \
    PushDescriptorSetWithTemplateInfo info = {0, NULL, update, layout, set, data};                     \
    NOTE(CmdPushDescriptorSetWithTemplate##suffix, push_template, &info, update, layout, set, data);   \
  }                                                                                                    \
  static void on_bind_sets2##suffix(Ptr handle, BindDescriptorSetsInfo* info) {                        \
    NOTE(CmdBindDescriptorSets2##suffix, bind_sets, info, info);                                       \
  }                                                                                                    \
  static void on_push_constants2##suffix(Ptr handle, PushConstantsInfo* info) {                        \
    NOTE(CmdPushConstants2##suffix, push_constants, info, info);                                       \
  }                                                                                                    \
  static void on_push_set2##suffix(Ptr handle, PushDescriptorSetInfo* info) {                          \
    NOTE(CmdPushDescriptorSet2##suffix, push_set, info, info);                                         \
  }                                                                                                    \
  static void on_push_template2##suffix(Ptr handle, PushDescriptorSetWithTemplateInfo* info) {         \
    NOTE(CmdPushDescriptorSetWithTemplate2##suffix, push_template, info, info);                        \
  }                                                                                                    \
  static void hook_with##suffix(Capture* capture) {                                                    \
    REPLACE(CmdPushDescriptorSet##suffix, on_push_set##suffix);                                        \
    REPLACE(CmdPushDescriptorSetWithTemplate##suffix, on_push_template##suffix);                       \
    REPLACE(CmdBindDescriptorSets2##suffix, on_bind_sets2##suffix);                                    \
    REPLACE(CmdPushConstants2##suffix, on_push_constants2##suffix);                                    \
    REPLACE(CmdPushDescriptorSet2##suffix, on_push_set2##suffix);                                      \
    REPLACE(CmdPushDescriptorSetWithTemplate2##suffix, on_push_template2##suffix);                     \
  }
HOOKS_WITH()
HOOKS_WITH(KHR)

void hook_binding(Capture* capture) {
  REPLACE(CmdBindDescriptorSets, on_bind_sets);
  REPLACE(CmdPushConstants, on_push_constants);
  REPLACE(CmdSetDescriptorBufferOffsetsEXT, on_buffer_offsets);
  REPLACE(CmdSetDescriptorBufferOffsets2EXT, on_buffer_offsets2);
  hook_with(capture);
  hook_withKHR(capture);
}
