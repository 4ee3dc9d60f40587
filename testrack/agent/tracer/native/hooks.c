// The hooks that differ only in their parameters, and finding any hook by its name.
#include <string.h>

#include "tracer.h"

// clang-format off
// From a list of types: parameters named a, b, c..., and those names.
#define ELEVENTH(a, b, c, d, e, f, g, h, i, j, count, ...) count
#define COUNT(...) ELEVENTH(__VA_ARGS__, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define JOIN(prefix, count) prefix##count
#define WITH(prefix, count) JOIN(prefix, count)
#define PARAMETERS(...) WITH(PARAMETERS_, COUNT(__VA_ARGS__))(__VA_ARGS__)
#define ARGUMENTS(...) WITH(ARGUMENTS_, COUNT(__VA_ARGS__))
#define PARAMETERS_1(A) A a
#define PARAMETERS_2(A, B) A a, B b
#define PARAMETERS_3(A, B, C) A a, B b, C c
#define PARAMETERS_4(A, B, C, D) A a, B b, C c, D d
#define PARAMETERS_5(A, B, C, D, E) A a, B b, C c, D d, E e
#define PARAMETERS_6(A, B, C, D, E, F) A a, B b, C c, D d, E e, F f
#define PARAMETERS_7(A, B, C, D, E, F, G) A a, B b, C c, D d, E e, F f, G g
#define PARAMETERS_8(A, B, C, D, E, F, G, H) A a, B b, C c, D d, E e, F f, G g, H h
#define PARAMETERS_9(A, B, C, D, E, F, G, H, I) A a, B b, C c, D d, E e, F f, G g, H h, I i
#define PARAMETERS_10(A, B, C, D, E, F, G, H, I, J) A a, B b, C c, D d, E e, F f, G g, H h, I i, J j
#define ARGUMENTS_1 a
#define ARGUMENTS_2 a, b
#define ARGUMENTS_3 a, b, c
#define ARGUMENTS_4 a, b, c, d
#define ARGUMENTS_5 a, b, c, d, e
#define ARGUMENTS_6 a, b, c, d, e, f
#define ARGUMENTS_7 a, b, c, d, e, f, g
#define ARGUMENTS_8 a, b, c, d, e, f, g, h
#define ARGUMENTS_9 a, b, c, d, e, f, g, h, i
#define ARGUMENTS_10 a, b, c, d, e, f, g, h, i, j

#define PLAIN(name, device, ...) \
  void vk##name(PARAMETERS(__VA_ARGS__)) { NEXT(device, name)(ARGUMENTS(__VA_ARGS__)); }
#define CHECKED(name, device, ...) \
  Result vk##name(PARAMETERS(__VA_ARGS__)) { return checked(NEXT(device, name)(ARGUMENTS(__VA_ARGS__))); }
// clang-format on

#define DEFINE_OWN(...)
#define DEFINE_OWN_VOID(...)
#define DEFINE_DISPATCH(name, ...) PLAIN(name, recorded(a, COMPUTE_SHADERS), __VA_ARGS__)
#define DEFINE_DRAW(name, ...) PLAIN(name, recorded(a, GRAPHICS_SHADERS), __VA_ARGS__)
#define DEFINE_RAYS(name, ...) PLAIN(name, recorded(a, RAY_SHADERS), __VA_ARGS__)
#define DEFINE_COMMAND(name, ...) PLAIN(name, recorded(a, NO_SHADERS), __VA_ARGS__)
#define DEFINE_USE(name, ...) CHECKED(name, used(device_of(a)), __VA_ARGS__)
#define DEFINE_USE_VOID(name, ...) PLAIN(name, used(device_of(a)), __VA_ARGS__)
#define DEFINE_PASS(name, ...) PLAIN(name, device_of(a), __VA_ARGS__)
#define DEFINE_WAIT(name, ...) CHECKED(name, device_of(a), __VA_ARGS__)

#define CALL(kind, ...) DEFINE_##kind(__VA_ARGS__)
#include "calls.h"

const Hook HOOKS[CALL_COUNT] = {
#define CALL(kind, name, ...) {"vk" #name, sizeof "vk" #name - 1, (Function)vk##name},
#include "calls.h"
};

// What a lookup answers in place of `next`. A function that the device lacks stays absent.
Function hooked(const char* name, Function next) {
  size_t length = strlen(name);  // The loader asks for hundreds of names for each device.
  for (int i = 0; next && i < CALL_COUNT; i++) {
    if (length == HOOKS[i].length && !strcmp(name, HOOKS[i].name)) return HOOKS[i].function;
  }
  return next;
}
