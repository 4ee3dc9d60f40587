// Records for the agent. They go into the pipe of the program's output, and so stay in order with it.
//
// A record is a mark, then fields with tabs between them, then a newline; records.py reads them.
// TESTRACK_TRACE is "MARK:PATH", and the path leads to the pipe whatever the program does to its stdout.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define EXPORTED extern "C" __attribute__((visibility("default")))
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

#define CHANNEL_VARIABLE "TESTRACK_TRACE"

enum { RECORD_BYTES = 4096 };  // PIPE_BUF: a write of no more is never torn.

typedef struct {
  char* bytes;
  size_t room;
  size_t size;
} Record;

void channel_open(void);
// The pipe is opened for each record unless it is held. That is only while there is a device, for which
// drivers too keep descriptors, so a program that counts them finds none left over.
void channel_hold(bool holds);
bool channel_is_named_by(char* const* environment);

// What does not fit in the buffer is cut off.
Record record_start(char* buffer, size_t room, const char* kind);
void record_text(Record* record, const char* text);
void record_number(Record* record, uint64_t number);
void record_send(Record* record);

// A short record about this process: its id, and `text`.
void report(const char* kind, const char* text);

// What follows `prefix`, or NULL if `text` starts otherwise.
const char* after(const char* text, const char* prefix);
// `name` ends in "=".
const char* variable(char* const* environment, const char* name);
