#include "device/opencl/runtime.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "conebeam/error.hpp"

namespace conebeam::opencl {
namespace {

/// Describes the failures that a user can do something about. The others are reported only by their
/// codes.
const char* describe_status(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE:
      return "the device is not available";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      return "out of device memory";
    case CL_OUT_OF_RESOURCES:
      return "out of resources on the device";
    case CL_OUT_OF_HOST_MEMORY:
      return "out of host memory";
    default:
      return "the driver reports an error";
  }
}

}  // namespace

void check(cl_int status, const char* action) {
  if (status == CL_SUCCESS) return;
  throw Error(
      fmt::format("OpenCL failed while {}: {} (code {})", action, describe_status(status), status));
}

Memory make_buffer(cl_context context, Index bytes, cl_mem_flags flags) {
  return Memory(create("allocating device memory", clCreateBuffer, context, flags, bytes, nullptr));
}

TimeSpan wait_for(const Event& event) {
  cl_event handle = event.get();
  check(clWaitForEvents(1, &handle), "running");
  return {query<cl_ulong>(clGetEventProfilingInfo, handle, CL_PROFILING_COMMAND_START),
          query<cl_ulong>(clGetEventProfilingInfo, handle, CL_PROFILING_COMMAND_END)};
}

Queue::Queue(cl_context context, cl_device_id device)
    : queue_(create("creating a queue", clCreateCommandQueue, context, device,
                    CL_QUEUE_PROFILING_ENABLE)) {}

Queue::~Queue() {
  clFinish(queue_);
  clReleaseCommandQueue(queue_);
}

TimeSpan Queue::write(const Memory& to, Index offset, std::span<const std::byte> from) const {
  cl_event event = nullptr;
  check(clEnqueueWriteBuffer(queue_, to.get(), CL_FALSE, offset, from.size(), from.data(), 0,
                             nullptr, &event),
        "copying to the device");
  return wait_for(Event(event));
}

TimeSpan Queue::read(const Memory& from, Index offset, std::span<std::byte> to) const {
  cl_event event = nullptr;
  check(clEnqueueReadBuffer(queue_, from.get(), CL_FALSE, offset, to.size(), to.data(), 0, nullptr,
                            &event),
        "copying from the device");
  return wait_for(Event(event));
}

Kernel::Kernel(cl_program program, const char* name, cl_device_id device)
    : kernel_(create("creating a kernel", clCreateKernel, program, name)) {
  const auto limit = query<std::size_t>(clGetKernelWorkGroupInfo, kernel_.get(), device,
                                        CL_KERNEL_WORK_GROUP_SIZE);
  max_items_ = std::min<Index>(Index(std::bit_floor(limit)), 256);
}

void Kernel::set_bytes(cl_uint index, std::size_t size, const void* value) {
  check(clSetKernelArg(kernel_.get(), index, size, value), "passing an argument");
}

void Kernel::set(cl_uint index, Index value) {
  const auto narrow = cl_int(value);
  set_bytes(index, sizeof(narrow), &narrow);
}

void Kernel::set(cl_uint index, const Memory& memory) {
  cl_mem handle = memory.get();
  set_bytes(index, sizeof(cl_mem), static_cast<const void*>(&handle));
}

void Kernel::set(cl_uint index, const ScratchArgument& scratch) {
  if (scratch.buffer) {
    set(index, scratch.buffer);
  } else {
    set_bytes(index, scratch.local_bytes, nullptr);
  }
}

Event Kernel::enqueue(const Queue& queue, std::array<Index, 2> groups, Index items) {
  const std::array global{std::size_t(groups[0] * items), std::size_t(groups[1])};
  const std::array local{std::size_t(items), std::size_t{1}};
  cl_event handle = nullptr;
  check(clEnqueueNDRangeKernel(queue.get(), kernel_.get(), 2, nullptr, global.data(), local.data(),
                               0, nullptr, &handle),
        "launching a kernel");
  Event event(handle);
  check(clFlush(queue.get()), "launching a kernel");
  return event;
}

}  // namespace conebeam::opencl
