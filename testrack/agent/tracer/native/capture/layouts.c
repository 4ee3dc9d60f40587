// Layouts, and the sets that are made by them.
#include "capture.h"

typedef struct {
  const SetLayout* sets[MOST_SETS];
} PipelineLayout;

static int by_number(const void* one, const void* other) {
  U32 first = ((const Binding*)one)->number, second = ((const Binding*)other)->number;
  return (first > second) - (first < second);
}

const Binding* binding_of(const SetLayout* layout, U32 number) {
  Binding key = {number, 0, 0, 0, 0};
  return (const Binding*)bsearch(&key, layout->bindings, layout->count, sizeof key, by_number);
}

static Result create_set_layout(Ptr device, const DescriptorSetLayoutCreateInfo* info, Ptr allocator,
                                U64* made) {
  Result result = BELOW(capture_of(device), CreateDescriptorSetLayout)(device, (Ptr)info, allocator, made);
  if (result != SUCCESS) return result;
  const DescriptorSetLayoutBindingFlagsCreateInfo* flags =
      (const DescriptorSetLayoutBindingFlagsCreateInfo*)in_chain(
          info->pNext, STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO);
  Capture* capture = enter(device);
  SetLayout* layout = (SetLayout*)lasting(capture, sizeof(SetLayout) + info->bindingCount * sizeof(Binding));
  layout->count = info->bindingCount;
  layout->bindings = (Binding*)(layout + 1);
  for (U32 i = 0; i < layout->count; i++) {
    const DescriptorSetLayoutBinding* given = &info->pBindings[i];
    Binding binding = {given->binding, given->descriptorType, given->descriptorCount,
                       flags && flags->bindingCount ? flags->pBindingFlags[i] : 0, 0};
    if (binding.type == DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK) binding.count = 1;  // It counts bytes.
    layout->bindings[i] = binding;
  }
  qsort(layout->bindings, layout->count, sizeof(Binding), by_number);
  for (U32 i = 1; i < layout->count; i++) {
    layout->bindings[i].first = layout->bindings[i - 1].first + layout->bindings[i - 1].count;
  }
  *(SetLayout**)remember(capture, KNOWN_SET_LAYOUT, *made, sizeof(SetLayout*)) = layout;
  leave();
  return result;
}

static const SetLayout* known_layout(Capture* capture, U64 handle) {
  const SetLayout** known = (const SetLayout**)recall(capture, KNOWN_SET_LAYOUT, handle);
  return known ? *known : NULL;
}

static Result create_pipeline_layout(Ptr device, const PipelineLayoutCreateInfo* info, Ptr allocator,
                                     U64* made) {
  Result result = BELOW(capture_of(device), CreatePipelineLayout)(device, (Ptr)info, allocator, made);
  if (result != SUCCESS) return result;
  Capture* capture = enter(device);
  PipelineLayout* layout = (PipelineLayout*)remember(capture, KNOWN_PIPELINE_LAYOUT, *made, sizeof *layout);
  for (U32 i = 0; i < info->setLayoutCount && i < MOST_SETS; i++) {
    layout->sets[i] = known_layout(capture, info->pSetLayouts[i]);
  }
  leave();
  return result;
}

const SetLayout* set_layout_of(Capture* capture, U64 pipeline_layout, U32 set) {
  const PipelineLayout* layout =
      (const PipelineLayout*)recall(capture, KNOWN_PIPELINE_LAYOUT, pipeline_layout);
  return layout && set < MOST_SETS ? layout->sets[set] : NULL;
}

static U32 descriptor_count(const SetLayout* layout, U32 variable_count) {
  if (!layout->count) return 0;
  const Binding* last = &layout->bindings[layout->count - 1];
  bool is_variable = last->flags & DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT;
  return last->first + (is_variable ? LEAST(variable_count, last->count) : last->count);
}

static Set* laid_out(void* memory, const SetLayout* layout, U32 count) {
  Set* set = (Set*)memory;
  set->layout = layout;
  set->count = count;
  set->descriptors = (Descriptor*)((char*)memory + aligned(sizeof(Set)));
  return set;
}

static size_t set_bytes(U32 count) { return aligned(sizeof(Set)) + count * sizeof(Descriptor); }

Set* new_set(const SetLayout* layout) {
  U32 count = descriptor_count(layout, 0);
  return laid_out(allocated(set_bytes(count)), layout, count);
}

// A set is known until its handle is given out again.
static Result allocate_sets(Ptr device, const DescriptorSetAllocateInfo* info, U64* made) {
  Result result = BELOW(capture_of(device), AllocateDescriptorSets)(device, (Ptr)info, made);
  if (result != SUCCESS) return result;
  const DescriptorSetVariableDescriptorCountAllocateInfo* counts =
      (const DescriptorSetVariableDescriptorCountAllocateInfo*)in_chain(
          info->pNext, STRUCTURE_TYPE_DESCRIPTOR_SET_VARIABLE_DESCRIPTOR_COUNT_ALLOCATE_INFO);
  Capture* capture = enter(device);
  for (U32 i = 0; i < info->descriptorSetCount; i++) {
    const SetLayout* layout = known_layout(capture, info->pSetLayouts[i]);
    if (!layout) continue;
    U32 count =
        descriptor_count(layout, counts && counts->descriptorSetCount ? counts->pDescriptorCounts[i] : 0);
    laid_out(remember(capture, KNOWN_SET, made[i], set_bytes(count)), layout, count);
  }
  leave();
  return result;
}

void hook_layouts(Capture* capture) {
  REPLACE(CreateDescriptorSetLayout, create_set_layout);
  REPLACE(CreatePipelineLayout, create_pipeline_layout);
  REPLACE(AllocateDescriptorSets, allocate_sets);
}
