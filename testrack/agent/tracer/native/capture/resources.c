// Buffers, images and their views. Each is made so that it can be copied from.
#include <unistd.h>

#include "capture.h"

typedef struct {
  U64 identity;
  U64 size;
  bool is_copyable;
  ImageCreateInfo image;
} Source;

// Of the formats that testrack/agent/capture/formats.py knows. Else 0.
static U32 texel_bytes(U32 format) {
  static const unsigned char spans[][3] = {{9, 15, 1},    {16, 22, 2},   {37, 57, 4},  {70, 76, 2},
                                           {77, 83, 4},   {91, 97, 8},   {98, 100, 4}, {101, 103, 8},
                                           {110, 112, 8}, {107, 109, 16}};
  for (size_t i = 0; i < sizeof spans / sizeof *spans; i++) {
    if (spans[i][0] <= format && format <= spans[i][1]) return spans[i][2];
  }
  return 0;
}

static Source* new_source(Capture* capture, Known kind, U64 handle, bool is_copyable) {
  static U32 count;
  Source* source = (Source*)remember(capture, kind, handle, sizeof(Source));
  source->identity = (U64)getpid() << 32 | ++count;
  source->is_copyable = is_copyable;
  return source;
}

static Result create_buffer(Ptr device, const BufferCreateInfo* info, Ptr allocator, U64* made) {
  BufferCreateInfo wider = *info;
  wider.usage |= BUFFER_USAGE_TRANSFER_SRC_BIT;
  BufferUsageFlags2CreateInfo wider_usage;
  const BufferUsageFlags2CreateInfo* usage = (const BufferUsageFlags2CreateInfo*)in_chain(
      info->pNext, STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO);
  if (usage && usage == info->pNext) {  // Further down, the chain is the program's own.
    wider_usage = *usage;
    wider_usage.usage |= BUFFER_USAGE_TRANSFER_SRC_BIT;
    wider.pNext = usage = &wider_usage;
  }
  Result result = BELOW(capture_of(device), CreateBuffer)(device, &wider, allocator, made);
  if (result != SUCCESS) return result;
  bool is_copyable = !usage || usage->usage & BUFFER_USAGE_TRANSFER_SRC_BIT;
  new_source(enter(device), KNOWN_BUFFER, *made, is_copyable)->size = info->size;
  leave();
  return result;
}

static Result create_image(Ptr device, const ImageCreateInfo* info, Ptr allocator, U64* made) {
  ImageCreateInfo wider = *info;
  bool is_copyable = info->usage & (IMAGE_USAGE_SAMPLED_BIT | IMAGE_USAGE_STORAGE_BIT) &&
                     info->samples == 1 && info->tiling <= IMAGE_TILING_LINEAR && texel_bytes(info->format);
  if (is_copyable) wider.usage |= IMAGE_USAGE_TRANSFER_SRC_BIT;
  Result result = BELOW(capture_of(device), CreateImage)(device, &wider, allocator, made);
  if (result != SUCCESS) return result;
  new_source(enter(device), KNOWN_IMAGE, *made, is_copyable)->image = *info;
  leave();
  return result;
}

static void destroy_buffer(Ptr device, U64 buffer, Ptr allocator) {
  forget(enter(device), KNOWN_BUFFER, buffer);
  leave();
  BELOW(capture_of(device), DestroyBuffer)(device, buffer, allocator);
}

static void destroy_image(Ptr device, U64 image, Ptr allocator) {
  forget(enter(device), KNOWN_IMAGE, image);
  leave();
  BELOW(capture_of(device), DestroyImage)(device, image, allocator);
}

static Descriptor descriptor_of(const Source* source, U64 handle, U32 type) {
  Descriptor descriptor;
  memset(&descriptor, 0, sizeof descriptor);
  descriptor.handle = handle;
  descriptor.resource.type = type;
  descriptor.resource.identity = source ? source->identity : 0;
  if (handle && !(source && source->is_copyable)) descriptor.resource.gap = GAP_UNCOPYABLE;
  return descriptor;
}

// A range of all ones reaches to the end.
Descriptor buffer_range(Capture* capture, U32 type, U64 buffer, U64 offset, U64 range) {
  const Source* source = (const Source*)recall(capture, KNOWN_BUFFER, buffer);
  Descriptor descriptor = descriptor_of(source, buffer, type);
  descriptor.resource.offset = offset;
  if (source && offset < source->size) descriptor.resource.size = LEAST(range, source->size - offset);
  return descriptor;
}

static Result create_buffer_view(Ptr device, const BufferViewCreateInfo* info, Ptr allocator, U64* made) {
  Result result = BELOW(capture_of(device), CreateBufferView)(device, (Ptr)info, allocator, made);
  if (result != SUCCESS) return result;
  Capture* capture = enter(device);
  Descriptor* view = (Descriptor*)remember(capture, KNOWN_BUFFER_VIEW, *made, sizeof(Descriptor));
  *view = buffer_range(capture, 0, info->buffer, info->offset, info->range);
  view->resource.format = info->format;
  if (!texel_bytes(info->format)) view->resource.gap = GAP_FORMAT;
  leave();
  return result;
}

static void measure(Descriptor* view, const ImageViewCreateInfo* info, const ImageCreateInfo* image) {
  const ImageSubresourceRange* range = &info->subresourceRange;
  Resource* resource = &view->resource;
  for (int i = 0; i < 3; i++) {
    resource->extent[i] = image->extent[i] >> range->baseMipLevel;
    resource->extent[i] += !resource->extent[i];
  }
  view->layers = LEAST(range->layerCount, image->arrayLayers - range->baseArrayLayer);
  resource->extent[2] *= view->layers;
  resource->offset = (U64)range->baseMipLevel << 32 | range->baseArrayLayer;
  resource->size =
      (U64)texel_bytes(info->format) * resource->extent[0] * resource->extent[1] * resource->extent[2];
  bool is_slice = image->imageType == IMAGE_TYPE_3D && info->viewType != IMAGE_VIEW_TYPE_3D;
  if (is_slice || LEAST(range->levelCount, image->mipLevels - range->baseMipLevel) > 1)
    resource->gap = GAP_UNCOPYABLE;
}

static Result create_image_view(Ptr device, const ImageViewCreateInfo* info, Ptr allocator, U64* made) {
  Result result = BELOW(capture_of(device), CreateImageView)(device, (Ptr)info, allocator, made);
  if (result != SUCCESS) return result;
  Capture* capture = enter(device);
  const Source* source = (const Source*)recall(capture, KNOWN_IMAGE, info->image);
  Descriptor* view = (Descriptor*)remember(capture, KNOWN_IMAGE_VIEW, *made, sizeof(Descriptor));
  *view = descriptor_of(source, info->image, 0);
  view->resource.format = info->format;
  if (source) measure(view, info, &source->image);
  if (!texel_bytes(info->format)) view->resource.gap = GAP_FORMAT;
  leave();
  return result;
}

bool is_image(U32 type) { return type <= DESCRIPTOR_TYPE_STORAGE_IMAGE; }

// `info` is what a write gives for one descriptor of this type.
Descriptor described(Capture* capture, U32 type, const void* info) {
  if (type >= DESCRIPTOR_TYPE_UNIFORM_BUFFER) {
    DescriptorBufferInfo range;
    memcpy(&range, info, sizeof range);
    return buffer_range(capture, type, range.buffer, range.offset, range.range);
  }
  DescriptorImageInfo image = {0, 0, 0};
  if (is_image(type)) memcpy(&image, info, sizeof image);
  else memcpy(&image.imageView, info, sizeof image.imageView);
  const void* view = recall(capture, is_image(type) ? KNOWN_IMAGE_VIEW : KNOWN_BUFFER_VIEW, image.imageView);
  Descriptor descriptor = view ? *(const Descriptor*)view : descriptor_of(NULL, image.imageView, type);
  descriptor.resource.type = type;
  descriptor.layout = image.imageLayout;
  return descriptor;
}

// A set may point to what is gone, as long as no shader looks there.
bool is_alive(Capture* capture, const Descriptor* descriptor) {
  Known kind = is_image(descriptor->resource.type) ? KNOWN_IMAGE : KNOWN_BUFFER;
  const Source* source = (const Source*)recall(capture, kind, descriptor->handle);
  return source && source->identity == descriptor->resource.identity;
}

void hook_resources(Capture* capture) {
  REPLACE(CreateBuffer, create_buffer);
  REPLACE(CreateImage, create_image);
  REPLACE(DestroyBuffer, destroy_buffer);
  REPLACE(DestroyImage, destroy_image);
  REPLACE(CreateBufferView, create_buffer_view);
  REPLACE(CreateImageView, create_image_view);
}
