// Writing and copying descriptors. What overruns a binding goes on in the next.
#include "capture.h"

typedef struct {
  size_t count;
  size_t bind_point;
} Template;  // Its entries follow.

static Descriptor* descriptor_at(const Set* set, U32 number, U32 element) {
  const Binding* binding = set ? binding_of(set->layout, number) : NULL;
  if (!binding || binding->type == DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK) return NULL;
  return binding->first + element < set->count ? &set->descriptors[binding->first + element] : NULL;
}

static void write_entry(Capture* capture, Set* set, const DescriptorUpdateTemplateEntry* entry,
                        const void* data) {
  U32 type = entry->descriptorType;
  if (type == DESCRIPTOR_TYPE_SAMPLER || type > DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC) return;
  for (U32 i = 0; i < entry->descriptorCount; i++) {
    Descriptor* descriptor = descriptor_at(set, entry->dstBinding, entry->dstArrayElement + i);
    if (descriptor)
      *descriptor = described(capture, type, (const char*)data + entry->offset + i * entry->stride);
  }
}

void write_set(Capture* capture, Set* set, const WriteDescriptorSet* write) {
  DescriptorUpdateTemplateEntry entry = {
      write->dstBinding, write->dstArrayElement, write->descriptorCount, write->descriptorType, 0,
      sizeof(U64)};
  const void* data = write->pTexelBufferView;
  if (is_image(write->descriptorType)) {
    data = write->pImageInfo;
    entry.stride = sizeof(DescriptorImageInfo);
  } else if (write->descriptorType >= DESCRIPTOR_TYPE_UNIFORM_BUFFER) {
    data = write->pBufferInfo;
    entry.stride = sizeof(DescriptorBufferInfo);
  }
  write_entry(capture, set, &entry, data);
}

static Set* set_of(Capture* capture, U64 handle) { return (Set*)recall(capture, KNOWN_SET, handle); }

static void update_sets(Ptr device, U32 write_count, const WriteDescriptorSet* writes, U32 copy_count,
                        const CopyDescriptorSet* copies) {
  Capture* capture = enter(device);
  for (U32 i = 0; i < write_count; i++) write_set(capture, set_of(capture, writes[i].dstSet), &writes[i]);
  for (U32 i = 0; i < copy_count; i++) {
    const CopyDescriptorSet* copy = &copies[i];
    const Set *source = set_of(capture, copy->srcSet), *target = set_of(capture, copy->dstSet);
    for (U32 k = 0; k < copy->descriptorCount; k++) {
      const Descriptor* from = descriptor_at(source, copy->srcBinding, copy->srcArrayElement + k);
      Descriptor* to = descriptor_at(target, copy->dstBinding, copy->dstArrayElement + k);
      if (from && to) *to = *from;
    }
  }
  leave();
  BELOW(capture, UpdateDescriptorSets)(device, write_count, (Ptr)writes, copy_count, (Ptr)copies);
}

static Result remember_template(Ptr device, const DescriptorUpdateTemplateCreateInfo* info, const U64* made,
                                Result result) {
  if (result != SUCCESS) return result;
  size_t size = info->descriptorUpdateEntryCount * sizeof(DescriptorUpdateTemplateEntry);
  Template* update = (Template*)remember(enter(device), KNOWN_TEMPLATE, *made, sizeof(Template) + size);
  update->count = info->descriptorUpdateEntryCount;
  update->bind_point = info->pipelineBindPoint;
  memcpy(update + 1, info->pDescriptorUpdateEntries, size);
  leave();
  return result;
}

bool is_for_compute(Capture* capture, U64 update) {
  const Template* known = (const Template*)recall(capture, KNOWN_TEMPLATE, update);
  return known && known->bind_point == PIPELINE_BIND_POINT_COMPUTE;
}

void write_by_template(Capture* capture, Set* set, U64 update, const void* data) {
  const Template* known = (const Template*)recall(capture, KNOWN_TEMPLATE, update);
  for (size_t i = 0; known && i < known->count; i++) {
    write_entry(capture, set, (const DescriptorUpdateTemplateEntry*)(known + 1) + i, data);
  }
}

#define TEMPLATE_HOOKS(suffix)                                                                            \
  static Result create_template##suffix(Ptr device, Ptr info, Ptr allocator, U64* made) {                 \
    Result result =                                                                                       \
        BELOW(capture_of(device), CreateDescriptorUpdateTemplate##suffix)(device, info, allocator, made); \
    return remember_template(device, (const DescriptorUpdateTemplateCreateInfo*)info, made, result);      \
  }                                                                                                       \
  static void update_by_template##suffix(Ptr device, U64 set, U64 update, Ptr data) {                     \
    Capture* capture = enter(device);                                                                     \
    write_by_template(capture, set_of(capture, set), update, data);                                       \
    leave();                                                                                              \
    BELOW(capture, UpdateDescriptorSetWithTemplate##suffix)(device, set, update, data);                   \
  }
TEMPLATE_HOOKS()
TEMPLATE_HOOKS(KHR)

void hook_updates(Capture* capture) {
  REPLACE(UpdateDescriptorSets, update_sets);
  REPLACE(CreateDescriptorUpdateTemplate, create_template);
  REPLACE(CreateDescriptorUpdateTemplateKHR, create_templateKHR);
  REPLACE(UpdateDescriptorSetWithTemplate, update_by_template);
  REPLACE(UpdateDescriptorSetWithTemplateKHR, update_by_templateKHR);
}
