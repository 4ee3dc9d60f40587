// Each site that is submitted gets its number, and is listed in the file before the device can crash on it.
#include "capture.h"

static bool is_wanted(const Site* site, U32 execution) {
  return site->block.chunk && wants_execution(execution) && has_room(site->block.size);
}

static void list_execution(Site* site, U32 execution, bool is_staged) {
  site->dispatch.execution = execution;
  site->dispatch.is_staged = is_staged;
  Piece pieces[] = {{&site->dispatch, sizeof(Dispatch)},
                    {resources_of(site), site->dispatch.resource_count * sizeof(Resource)},
                    {site->push, site->dispatch.push_bytes}};
  append(TAG_DISPATCH, pieces, 3);
  if (is_staged) await_site(site);
}

// Gives the command buffer that must follow this one, if any.
static Ptr submit_buffer(Capture* capture, Ptr handle, bool can_be_followed) {
  Commands* commands = commands_of(capture, handle);
  U32 count = 0;
  for (const Site* site = commands->sites; site; site = site->next) count++;
  if (!count) return NULL;
  U32 first = __atomic_fetch_add(&plan->executions, count, __ATOMIC_RELAXED), execution = first;
  bool needs_sequel = false;
  for (const Site* site = commands->sites; site; site = site->next) {
    needs_sequel |= is_wanted(site, execution++) && commands->is_simultaneous;
  }
  const Commands* sequel = needs_sequel && can_be_followed ? sequel_of(capture, commands, first) : NULL;
  execution = first;
  for (Site* site = (sequel ? sequel : commands)->sites; site; site = site->next, execution++) {
    list_execution(site, execution, (sequel || !commands->is_simultaneous) && is_wanted(site, execution));
  }
  char buffer[96];
  Record record = record_start(buffer, sizeof buffer, "executions");
  record_number(&record, first);
  record_number(&record, count);
  record_send(&record);
  return sequel ? sequel->handle : NULL;
}

static Result submit(Ptr queue, U32 count, const SubmitInfo* given, U64 fence) {
  size_t total = 0;
  for (U32 i = 0; i < count; i++) total += given[i].commandBufferCount;
  SubmitInfo* submits = (SubmitInfo*)allocated(count * sizeof(SubmitInfo) + 2 * total * sizeof(Ptr));
  Ptr* next = (Ptr*)(submits + count);
  Capture* capture = enter(queue);
  harvest_locked();
  for (U32 i = 0; i < count; i++) {
    bool has_masks = in_chain(given[i].pNext, STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO) != NULL;
    submits[i] = given[i];
    submits[i].pCommandBuffers = next;
    for (U32 k = 0; k < given[i].commandBufferCount; k++) {
      *next++ = given[i].pCommandBuffers[k];
      Ptr sequel = submit_buffer(capture, given[i].pCommandBuffers[k], !has_masks);
      if (sequel) *next++ = sequel;
    }
    submits[i].commandBufferCount = (U32)(next - submits[i].pCommandBuffers);
  }
  leave();
  Result result = BELOW(capture, QueueSubmit)(queue, count, submits, fence);
  free(submits);
  return result;
}

static Result submit2_by(int call, Ptr queue, U32 count, const SubmitInfo2* given, U64 fence) {
  size_t total = 0;
  for (U32 i = 0; i < count; i++) total += given[i].commandBufferInfoCount;
  SubmitInfo2* submits =
      (SubmitInfo2*)allocated(count * sizeof(SubmitInfo2) + 2 * total * sizeof(CommandBufferSubmitInfo));
  CommandBufferSubmitInfo* next = (CommandBufferSubmitInfo*)(submits + count);
  Capture* capture = enter(queue);
  harvest_locked();
  for (U32 i = 0; i < count; i++) {
    submits[i] = given[i];
    submits[i].pCommandBufferInfos = next;
    for (U32 k = 0; k < given[i].commandBufferInfoCount; k++) {
      CommandBufferSubmitInfo info = *next++ = given[i].pCommandBufferInfos[k];
      info.commandBuffer = submit_buffer(capture, info.commandBuffer, true);
      if (info.commandBuffer) *next++ = info;
    }
    submits[i].commandBufferInfoCount = (U32)(next - submits[i].pCommandBufferInfos);
  }
  leave();
  Result result = ((__typeof__(&vkQueueSubmit2))capture->below[call])(queue, count, submits, fence);
  free(submits);
  return result;
}

static Result submit2(Ptr queue, U32 count, const SubmitInfo2* submits, U64 fence) {
  return submit2_by(CALL_QueueSubmit2, queue, count, submits, fence);
}

static Result submit2_khr(Ptr queue, U32 count, const SubmitInfo2* submits, U64 fence) {
  return submit2_by(CALL_QueueSubmit2KHR, queue, count, submits, fence);
}

void hook_submissions(Capture* capture) {
  REPLACE(QueueSubmit, submit);
  REPLACE(QueueSubmit2, submit2);
  REPLACE(QueueSubmit2KHR, submit2_khr);
}
