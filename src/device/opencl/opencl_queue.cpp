#include "device/opencl/opencl_queue.hpp"

#include <algorithm>

#include "device/opencl/fdk.hpp"

namespace conebeam::opencl {

OpenClQueue::Traits OpenClQueue::traits() const {
  const Limits& limits = card_.limits();
  Traits traits = CpuQueue::traits();
  traits.most_floats =
      std::min({limits.buffer_bytes, limits.memory / 4, Index{1} << 32}) / float_bytes;
  return traits;
}

// OpenCL cannot report free memory, so a quarter of the total is assumed to be in use by a desktop.
Index OpenClQueue::free_memory(Index /*enough*/) const { return card_.limits().memory / 4 * 3; }

// Drivers pin the memory of a buffer that they allocate on the host, and recognise its mapped
// address in later copies.
HostBuffer OpenClQueue::allocate_on_host(Index bytes) {
  const Limits& limits = card_.limits();
  if (limits.in_host_memory || bytes > limits.buffer_bytes)
    return CpuQueue::allocate_on_host(bytes);
  struct Pinned {
    opencl::Memory memory;
    opencl::Queue queue;
  };
  const std::shared_ptr<Pinned> pinned(new Pinned{
      make_buffer(card_.context(), bytes, CL_MEM_ALLOC_HOST_PTR), {card_.context(), card_.id()}});
  void* start =
      create("pinning host memory", clEnqueueMapBuffer, pinned->queue.get(), pinned->memory.get(),
             CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr);
  return {static_cast<std::byte*>(start), [pinned](std::byte* mapped) {
            clEnqueueUnmapMemObject(pinned->queue.get(), pinned->memory.get(), mapped, 0, nullptr,
                                    nullptr);
          }};
}

FdkNeeds OpenClQueue::fdk_needs(const FdkJob& job) const { return needs_of(job, card_); }

std::unique_ptr<RowFilter> OpenClQueue::row_filter(const FdkContext& context) {
  return make_row_filter(context, card_);
}

std::unique_ptr<Backprojector> OpenClQueue::backprojector(const FdkContext& context) {
  return make_backprojector(context, card_);
}

MemoryUse OpenClQueue::convolution_scratch(Index bytes) const {
  return MemoryUse::on(card_.limits().in_host_memory, 2 * bytes);
}

bool OpenClQueue::convolve(const Layers& layers, const Convolution& taps, const float* in,
                           float* out) {
  constexpr Index run = 16;  // This must equal RUN in convolve.cl.
  const opencl::Queue queue(card_.context(), card_.id());
  Kernel kernel = card_.kernel({}, "convolve");
  const std::span result(out, layers.wanted.size() * layers.slice());
  Memory from = make_buffer(card_.context(), layers.held.size() * layers.slice() * float_bytes);
  Memory to = make_buffer(card_.context(), Index(result.size_bytes()));
  queue.write(from, 0, std::as_bytes(std::span(in, layers.held.size() * layers.slice())));

  const Size3 sizes{layers.width, layers.height, layers.depth};
  const Size3 steps{1, layers.width, layers.slice()};
  for (const int a : {2, 1, 0}) {
    const Range wanted = a == 2 ? layers.wanted : Range{0, sizes[a]};
    const Index lines = std::ssize(result) / wanted.size();
    const std::vector<float> weights = taps[a].is_mean() ? std::vector{0.0F} : taps[a].weights;
    kernel.launch(queue, {divide_up(lines, kernel.max_items()), divide_up(wanted.size(), run)},
                  kernel.max_items(), from, to, make_table(card_.context(), std::span(weights)),
                  Index{taps[a].is_mean()}, Index{taps[a].radius}, lines, steps[a], sizes[a],
                  a == 2 ? layers.held.begin : Index{0}, int2(wanted.begin, wanted.end));
    std::swap(from, to);
  }
  queue.read(from, 0, std::as_writable_bytes(result));
  return measure({out, std::ssize(result)}).non_finite == 0;
}

}  // namespace conebeam::opencl
