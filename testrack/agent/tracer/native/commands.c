// What each command buffer holds. It counts when it is submitted, and each time.
//
// A buffer that was reset or freed must be begun before it is submitted again, so only that needs a hook.
#include <stdlib.h>
#include <string.h>

#include "tracer.h"

static Object* buffer_of(const Device* device, Ptr buffer) {
  return object_find(&device->objects, COMMAND_BUFFER, (uintptr_t)buffer);
}

static void add_work(Work* work, const Object* buffer) {
  if (!buffer) return;
  work->has_commands |= buffer->work.has_commands;
  work->dispatches += buffer->work.dispatches;
  work->draws += buffer->work.draws;
  modules_add_all(&work->modules, buffer);
}

Result vkBeginCommandBuffer(Ptr handle, Ptr info) {
  Device* device = locked_device_of(handle);
  object_renew(&device->objects, COMMAND_BUFFER, (uintptr_t)handle);
  unlock();
  return checked(NEXT(used(device), BeginCommandBuffer)(handle, info));
}

void vkCmdBindPipeline(Ptr handle, U32 point, U64 pipeline) {
  U32 shaders = point == PIPELINE_BIND_POINT_COMPUTE           ? COMPUTE_SHADERS
                : point == PIPELINE_BIND_POINT_GRAPHICS        ? GRAPHICS_SHADERS
                : point == PIPELINE_BIND_POINT_RAY_TRACING_KHR ? RAY_SHADERS
                                                               : NO_SHADERS;
  Device* device = locked_device_of(handle);
  Object* buffer = buffer_of(device, handle);
  for (int slot = 0; buffer && slot < SLOTS; slot++) {
    if (shaders >> slot & 1) buffer->bound[slot] = slot < STAGE_SLOTS ? 0 : pipeline;
  }
  unlock();
  NEXT(device, CmdBindPipeline)(handle, point, pipeline);
}

void vkCmdBindShadersEXT(Ptr handle, U32 count, const U32* stages, const U64* shaders) {
  Device* device = locked_device_of(handle);
  Object* buffer = buffer_of(device, handle);
  for (U32 i = 0; buffer && i < count; i++) {
    int slot = __builtin_ctz(stages[i] | 1U << STAGE_SLOTS);
    if (slot < STAGE_SLOTS) buffer->bound[slot] = shaders ? shaders[i] : 0;
    buffer->bound[stages[i] == SHADER_STAGE_COMPUTE_BIT ? COMPUTE_SLOT : GRAPHICS_SLOT] = 0;
  }
  unlock();
  NEXT(device, CmdBindShadersEXT)(handle, count, stages, shaders);
}

// Notes a command that runs these of the bound shaders.
Device* recorded(Ptr handle, Shaders shaders) {
  static Modules bound;  // A module that serves two stages counts once.
  Device* device = locked_device_of(handle);
  Object* buffer = buffer_of(device, handle);
  if (buffer) {
    buffer->work.has_commands = true;
    buffer->work.draws += shaders == GRAPHICS_SHADERS;
    buffer->work.dispatches += shaders == COMPUTE_SHADERS || shaders == RAY_SHADERS;
    bound.count = 0;
    for (int slot = 0; slot < SLOTS; slot++) {
      if (!(shaders >> slot & 1 && buffer->bound[slot])) continue;
      Kind kind = slot < STAGE_SLOTS ? SHADER_OBJECT : PIPELINE;
      modules_add_all(&bound, object_find(&device->objects, kind, buffer->bound[slot]));
    }
    for (size_t i = 0; i < bound.count; i++) modules_add(&buffer->work.modules, &bound.each[i], 1);
  }
  unlock();
  return device;
}

void vkCmdExecuteCommands(Ptr handle, U32 count, const Ptr* secondaries) {
  Device* device = locked_device_of(handle);
  Object* buffer = buffer_of(device, handle);
  for (U32 i = 0; buffer && i < count; i++) {
    if (secondaries[i] != handle) add_work(&buffer->work, buffer_of(device, secondaries[i]));
  }
  unlock();
  NEXT(device, CmdExecuteCommands)(handle, count, secondaries);
}

void record_module(Record* record, const Module* module) {
  char hex[65] = {0};
  for (int i = 0; i < 64; i++) hex[i] = "0123456789abcdef"[module->sha256[i / 8] >> (28 - i % 8 * 4) & 15];
  record_text(record, hex);
  record_number(record, module->size);
  record_number(record, module->id_bound);
  record_number(record, module->body_hash);
  record_number(record, module->count);
}

// Before the call down, from which a driver that crashes or hangs does not return.
static void report_work(Device* device, const Work* work) {
  char buffer[RECORD_BYTES];
  Record record = device_record(device, buffer, sizeof buffer, work->has_commands ? "submit" : "use");
  record_number(&record, work->dispatches);
  record_number(&record, work->draws);
  for (size_t i = 0; i < work->modules.count; i++) {
    if (record.size + MODULE_FIELDS_BYTES > record.room) {
      record_send(&record);
      record = record_start(buffer, sizeof buffer, "more");
    }
    record_module(&record, &work->modules.each[i]);
  }
  record_send(&record);
  free(work->modules.each);
}

Result vkQueueSubmit(Ptr queue, U32 count, const SubmitInfo* submits, U64 fence) {
  Work work = {false, 0, 0, {NULL, 0, 0}};
  Device* device = locked_device_of(queue);
  for (U32 i = 0; i < count; i++) {
    for (U32 k = 0; k < submits[i].commandBufferCount; k++) {
      add_work(&work, buffer_of(device, submits[i].pCommandBuffers[k]));
    }
  }
  unlock();
  report_work(device, &work);
  return checked(NEXT(device, QueueSubmit)(queue, count, submits, fence));
}

static Device* submitted2(Ptr queue, U32 count, const SubmitInfo2* submits) {
  Work work = {false, 0, 0, {NULL, 0, 0}};
  Device* device = locked_device_of(queue);
  for (U32 i = 0; i < count; i++) {
    for (U32 k = 0; k < submits[i].commandBufferInfoCount; k++) {
      add_work(&work, buffer_of(device, submits[i].pCommandBufferInfos[k].commandBuffer));
    }
  }
  unlock();
  report_work(device, &work);
  return device;
}

Result vkQueueSubmit2(Ptr queue, U32 count, const SubmitInfo2* submits, U64 fence) {
  return checked(NEXT(submitted2(queue, count, submits), QueueSubmit2)(queue, count, submits, fence));
}

Result vkQueueSubmit2KHR(Ptr queue, U32 count, const SubmitInfo2* submits, U64 fence) {
  return checked(NEXT(submitted2(queue, count, submits), QueueSubmit2KHR)(queue, count, submits, fence));
}
