#pragma once

// RAII owners for OpenCL's handles, and wrappers that turn its errors into exceptions.

#include <CL/cl.h>

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <type_traits>

#include "conebeam/types.hpp"
#include "support/pieces.hpp"

namespace conebeam::opencl {

/// If `status` is a failure, throws an Error that names the action.
void check(cl_int status, const char* action);

inline constexpr Index float_bytes = sizeof(float);

template <auto release>
struct Releaser {
  void operator()(auto* handle) const { release(handle); }
};

template <class Handle, auto release>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<release>>;

using Context = Owner<cl_context, clReleaseContext>;
using Event = Owner<cl_event, clReleaseEvent>;
using Memory = Owner<cl_mem, clReleaseMemObject>;
using Program = Owner<cl_program, clReleaseProgram>;

/// Calls one of the functions that return a handle, and put their status in a last argument.
template <class Function, class... Arguments>
auto create(const char* action, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto* handle = function(arguments..., &status);
  check(status, action);
  return handle;
}

/// Calls one of the clGet...Info functions, for a string or a value of fixed size.
template <class T, class Function, class... Arguments>
T query(Function function, Arguments... arguments) {
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    std::size_t size = 0;
    check(function(arguments..., 0, nullptr, &size), "answering a query");
    value.resize(size);
    check(function(arguments..., size, value.data(), nullptr), "answering a query");
    value.erase(value.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  } else {
    check(function(arguments..., sizeof(T), &value, nullptr), "answering a query");
  }
  return value;
}

Memory make_buffer(cl_context context, Index bytes, cl_mem_flags flags = CL_MEM_READ_WRITE);

/// A buffer that kernels only read.
template <class T>
Memory make_table(cl_context context, std::span<const T> values) {
  return Memory(create("allocating device memory", clCreateBuffer, context,
                       CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, values.size_bytes(),
                       const_cast<T*>(values.data())));
}

/// When a command ran, in nanoseconds on the device's clock.
struct TimeSpan {
  cl_ulong begin = 0;
  cl_ulong end = 0;
};

/// Blocks until the command is complete.
TimeSpan wait_for(const Event& event);

/// Runs commands in order. Any thread may use it.
class Queue {
 public:
  Queue(cl_context context, cl_device_id device);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  [[nodiscard]] cl_command_queue get() const { return queue_; }

  /// Both block until the copy is complete. Offsets are in bytes.
  TimeSpan write(const Memory& to, Index offset, std::span<const std::byte> from) const;
  TimeSpan read(const Memory& from, Index offset, std::span<std::byte> to) const;

 private:
  cl_command_queue queue_;
};

/// A kernel argument that is `buffer` if that exists, and otherwise `local_bytes` of local memory.
struct ScratchArgument {
  Index local_bytes = 0;
  Memory buffer;
};

/// OpenCL C's int2.
inline cl_int2 int2(Index x, Index y) { return {{cl_int(x), cl_int(y)}}; }

/// A compiled kernel. Only one thread at a time may launch it.
class Kernel {
 public:
  Kernel(cl_program program, const char* name, cl_device_id device);

  /// The work-group size to use. It is a power of two and at most 256, since no device gains from
  /// more.
  [[nodiscard]] Index max_items() const { return max_items_; }

  /// Starts `groups` work-groups, each a row of `items`. An Index is passed as an int.
  template <class... Arguments>
  Event launch(const Queue& queue, std::array<Index, 2> groups, Index items,
               const Arguments&... arguments) {
    cl_uint index = 0;
    (set(index++, arguments), ...);
    return enqueue(queue, groups, items);
  }

 private:
  void set_bytes(cl_uint index, std::size_t size, const void* value);
  void set(cl_uint index, Index value);
  void set(cl_uint index, float value) { set_bytes(index, sizeof(value), &value); }
  void set(cl_uint index, cl_int2 value) { set_bytes(index, sizeof(value), &value); }
  void set(cl_uint index, const Memory& memory);
  void set(cl_uint index, const ScratchArgument& scratch);
  Event enqueue(const Queue& queue, std::array<Index, 2> groups, Index items);

  Owner<cl_kernel, clReleaseKernel> kernel_;
  Index max_items_;
};

}  // namespace conebeam::opencl
