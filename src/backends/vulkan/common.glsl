// What every shader includes, after "#version 450". lowering.h says how tensors lie in memory.
//
//   WRITES(0, real4, y)
//   READS(1, real4, x)
//   CONSTANT(0, bool, kNegate, false)
//   layout(push_constant) uniform Push { ORIGIN; uint count; float scale; };
//
//   void main() {
//     const uint i = THREAD.x;
//     if (i < count) y[i] = real4(vec4(x[i]) * (kNegate ? -scale : scale));
//   }
//
// One binding may be declared several times, with different types.

#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_control_flow_attributes : require

// Only for the elements of buffers: convert each as it is loaded and as it is stored. One module
// serves both precisions, since for f32 spirv.cpp widens these and drops every `mediump`. Mark with
// that the arithmetic which may have 16 bits when the caller asks for f16.
#define real float16_t
#define real2 f16vec2
#define real4 f16vec4

#define READS(slot, type, name) \
  layout(binding = slot, std430) readonly buffer name##_block { type name[]; };
#define WRITES(slot, type, name) \
  layout(binding = slot, std430) writeonly buffer name##_block { type name[]; };
#define UPDATES(slot, type, name) \
  layout(binding = slot, std430) buffer name##_block { type name[]; };

layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
#define CONSTANT(index, type, name, value) layout(constant_id = index + 3) const type name = value;

// The first of the push constants. The rest must be scalars of 32 bits, or arrays of them.
#define ORIGIN uvec3 origin

// A dispatch may be split, so these stand in for gl_WorkGroupID and gl_GlobalInvocationID, and
// gl_NumWorkGroups means nothing.
#define GROUP (gl_WorkGroupID + origin)
#define THREAD (gl_GlobalInvocationID + origin * gl_WorkGroupSize)

// For Dispatch::report(). After refuse() the call fails as the CPU's would, and after overflow() the
// CPU does the work. Later nodes still run, so write a harmless result all the same.
#define REPORTS(slot) UPDATES(slot, int, report)
#define refuse(value) (report[0] = 1, report[1] = int(value))
#define overflow() (report[2] = 1)
