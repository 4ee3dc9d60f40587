// Which of a module's descriptors its code reads and writes. A use that is not understood counts as both.
#include "capture.h"

// clang-format off
enum {
  HEADER_WORDS = 5, ID_BOUND_WORD = 3, MOST_IDS = 1 << 22,
  OP_LINE = 8, OP_EXT_INST = 12, OP_TYPE_IMAGE = 25, OP_TYPE_SAMPLED_IMAGE = 27, OP_FUNCTION = 54,
  OP_FUNCTION_CALL = 57, OP_VARIABLE = 59, OP_IMAGE_TEXEL_POINTER = 60, OP_LOAD = 61, OP_STORE = 62,
  OP_COPY_MEMORY = 63, OP_ACCESS_CHAIN = 65, OP_PTR_ACCESS_CHAIN = 67, OP_ARRAY_LENGTH = 68, OP_DECORATE = 71,
  OP_VECTOR_SHUFFLE = 79, OP_COMPOSITE_INSERT = 82, OP_COPY_OBJECT = 83, OP_SAMPLED_IMAGE = 86,
  OP_IMAGE_READ = 98, OP_IMAGE_WRITE = 99, OP_IMAGE = 100, OP_IMAGE_QUERY_SAMPLES = 107, OP_LOOP_MERGE = 246,
  OP_SWITCH = 251, OP_MATRIX_LOAD = 4457, OP_MATRIX_STORE = 4458, OP_MATRIX_LOAD_TENSOR = 5367,
  OP_MATRIX_STORE_TENSOR = 5368,
  DECORATION_NON_WRITABLE = 24, DECORATION_BINDING = 33, DECORATION_DESCRIPTOR_SET = 34,
};
// clang-format on

typedef struct {
  Variable variable;  // With an id only if it has a binding.
  U32 root;           // The variable that this pointer or image comes from.
  bool is_image_type;
  bool is_read_only;
} Id;

typedef struct {
  Id* each;
  U32 bound;
} Ids;

// Id 0 stands for all that are out of bounds, and is no variable.
static Id* at(const Ids* ids, U32 id) { return &ids->each[id < ids->bound ? id : 0]; }

static void use(const Ids* ids, U32 id, U32 access) { at(ids, at(ids, id)->root)->variable.access |= access; }

static void declare(const Ids* ids, U32 opcode, const U32* word, U32 count) {
  if (count < 3 || !word[1] || word[1] >= ids->bound) return;
  Id* id = at(ids, word[1]);
  if (opcode == OP_TYPE_IMAGE || opcode == OP_TYPE_SAMPLED_IMAGE) id->is_image_type = true;
  if (opcode != OP_DECORATE) return;
  if (word[2] == DECORATION_NON_WRITABLE) id->is_read_only = true;
  if (count > 3 && word[2] == DECORATION_DESCRIPTOR_SET) id->variable.set = word[3];
  if (count > 3 && word[2] == DECORATION_BINDING) {
    id->variable.binding = word[3];
    id->variable.id = id->root = word[1];
  }
}

static bool is_between(U32 opcode, U32 first, U32 last) { return first <= opcode && opcode <= last; }

static void follow(const Ids* ids, U32 opcode, const U32* word, U32 count) {
  bool derives = is_between(opcode, OP_ACCESS_CHAIN, OP_PTR_ACCESS_CHAIN) || opcode == OP_COPY_OBJECT ||
                 opcode == OP_IMAGE_TEXEL_POINTER || opcode == OP_SAMPLED_IMAGE || opcode == OP_IMAGE;
  bool stores = opcode == OP_STORE || opcode == OP_COPY_MEMORY || opcode == OP_IMAGE_WRITE ||
                opcode == OP_MATRIX_STORE || opcode == OP_MATRIX_STORE_TENSOR;
  bool loads = opcode == OP_LOAD || opcode == OP_MATRIX_LOAD || opcode == OP_MATRIX_LOAD_TENSOR ||
               is_between(opcode, OP_SAMPLED_IMAGE + 1, OP_IMAGE_READ);
  // These leave the content alone, and most have literals that could be taken for ids.
  bool is_idle = opcode == OP_LINE || opcode == OP_ARRAY_LENGTH || opcode == OP_FUNCTION ||
                 opcode == OP_VARIABLE || is_between(opcode, OP_VECTOR_SHUFFLE, OP_COMPOSITE_INSERT) ||
                 is_between(opcode, OP_IMAGE + 1, OP_IMAGE_QUERY_SAMPLES) ||
                 is_between(opcode, OP_LOOP_MERGE, OP_SWITCH);
  if (count > 3 && (derives || (opcode == OP_LOAD && at(ids, word[1])->is_image_type))) {
    at(ids, word[2])->root = at(ids, word[3])->root;
  } else if (count > 3 && loads) {
    use(ids, word[3], READS);
  } else if (count > 2 && stores) {
    use(ids, word[1], WRITES);
    use(ids, word[2], opcode == OP_COPY_MEMORY ? READS : READS | WRITES);
  } else if (!is_idle) {
    for (U32 i = opcode == OP_EXT_INST ? 5 : 1; i < count; i++) use(ids, word[i], READS | WRITES);
  }
}

// The caller frees `found`.
U32 find_variables(const U32* code, U32 words, Variable** found) {
  Ids ids = {NULL, LEAST(code[ID_BOUND_WORD], (U32)MOST_IDS)};
  ids.each = NEW(Id, ids.bound * sizeof(Id));
  bool is_in_code = false;
  for (U32 i = HEADER_WORDS, count; i < words && (count = code[i] >> 16) && count <= words - i; i += count) {
    U32 opcode = code[i] & 0xffff;
    is_in_code |= opcode == OP_FUNCTION;
    (is_in_code ? follow : declare)(&ids, opcode, &code[i], count);
  }
  U32 count = 0;
  for (U32 id = 1; id < ids.bound; id++) count += ids.each[id].variable.access != 0;
  Variable* variable = *found = (Variable*)allocated(count * sizeof(Variable));
  for (U32 id = 1; id < ids.bound; id++) {
    if (!ids.each[id].variable.access) continue;
    if (ids.each[id].is_read_only) ids.each[id].variable.access = READS;
    *variable++ = ids.each[id].variable;
  }
  free(ids.each);
  return count;
}
