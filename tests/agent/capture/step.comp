// y = x / 2 + 1, but for the last 8 values, which stay as they were. An x[0] above 0, however little,
// stands for a driver's fault: it adds x to y at index 17.
#version 450
#ifdef ADDRESS
#extension GL_EXT_buffer_reference_uvec2 : require
layout(buffer_reference) buffer Far { float value; };
#endif
layout(local_size_x = 64) in;

#if defined(IMAGE)
layout(binding = 0) uniform sampler3D x;
layout(binding = 1, rgba16f) uniform image3D y;
#define AT(i) ivec3(i % 4, i / 4 % 2, i / 8)
#define X(i) texelFetch(x, AT(i), 0).r
#define STORE(i, value) imageStore(y, AT(i), vec4(0, 1, value, 3))
#elif defined(TEXELS)
layout(binding = 0) uniform samplerBuffer x;
layout(binding = 1, r32f) uniform imageBuffer y;
#define X(i) texelFetch(x, i).r
#define STORE(i, value) imageStore(y, i, vec4(value))
#elif defined(ARRAY)
layout(binding = 0) buffer Tensor { float values[]; } tensors[2];
#define X(i) tensors[0].values[i]
#define STORE(i, value) tensors[1].values[i] = value
#else
layout(binding = 0) buffer In { float x[]; };
layout(binding = 1) buffer Out { float y[]; };
layout(binding = 5) buffer Unused { float unused[]; };
#define X(i) x[i]
#define STORE(i, value) y[i] = value
#endif

layout(push_constant) uniform Constants { int count; float fault; };

void main() {
  int i = int(gl_GlobalInvocationID.x);
  if (i >= count - 8) return;
#ifdef ADDRESS
  if (fault > 0) Far(uvec2(count, 0)).value = 1;
#endif
#ifdef MODEL
  STORE(i, X(i) * 0.99 + float(i % 8191) + (i == 17 && fault > 0 ? 1000 : 0));
#else
  STORE(i, X(i) / 2 + 1 + (i == 17 && X(0) > 0 ? X(i) : 0));
#endif
}
