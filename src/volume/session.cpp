#include "volume/session.hpp"

#include <fmt/format.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "conebeam/error.hpp"
#include "device/array_checks.hpp"
#include "device/registry.hpp"
#include "support/host.hpp"

namespace conebeam {
namespace {

constexpr Index float_size = sizeof(float);

/// Between a card and a file or a sink, slices pass through a host buffer of this many.
constexpr Index staged_slices = 8;

Index host_limit(Index budget, Index least) {
  const Index limit = budget > 0 ? budget : free_host_memory() / 10 * 8;
  if (limit >= least) return limit;
  throw InputError(fmt::format("{} of {:.4g} MiB is too small: this job needs at least {} MiB",
                               budget > 0 ? "the budget (--memory)" : "the free memory",
                               double(limit) / (1 << 20), divide_up(least, 1 << 20)));
}

}  // namespace

struct Processor::State {
  ProcessorOptions options;
  std::mutex mutex;
  std::map<std::pair<std::string, std::string_view>, std::shared_ptr<const Worker>> workers;
};

Processor::Processor(ProcessorOptions options) : state_(std::make_shared<State>()) {
  thread_count(options.threads);
  if (options.memory < 0 || options.device_memory < 0) {
    throw InputError("a memory budget cannot be negative");
  }
  state_->options = std::move(options);
}

Session::Session(const Processor& processor, Task task)
    : options_(processor.state_->options), task_(std::move(task)) {
  Place card;
  const auto note = [&](const auto* end) {
    if (!end->array() || end->array()->place.on_host()) return;
    const Place& place = end->array()->place;
    if (!card.on_host() && (card.device != place.device || card.stream != place.stream)) {
      throw InputError("the arrays are on different cards, or in different streams");
    }
    card = place;
  };
  std::ranges::for_each(task_.inputs, note);
  std::ranges::for_each(task_.outputs, note);
  for (const VolumeTarget* out : task_.outputs) {
    for (const VolumeSource* in : task_.inputs) {
      if (in->array() && out->array()) require_apart(*in->array(), *out->array());
    }
  }

  const std::string request =
      task_.light ? device_beside(options_.device, card) : device_for(options_.device, card);
  {
    const std::scoped_lock lock(processor.state_->mutex);
    auto& kept = processor.state_->workers[{request, task_.work}];
    if (!kept) kept = std::make_shared<Worker>(request, task_.work, task_.only_convolves);
    worker_ = kept;
  }
  for (const Diagnostic& warning : worker_->warnings) warn(warning);
  queue_ = worker_->queue_for(card, {});
}

bool Session::in_place(const auto& end) const {
  return end.array() && !worker_->stages(end.array()->place, *queue_);
}

void Session::run(const std::function<void()>& work) const {
  options_.threads == 0 ? work() : tbb::task_arena(thread_count(options_.threads)).execute(work);
  queue_->finish();
}

void Session::report(double done) const {
  if (options_.progress && !options_.progress(done)) throw Cancelled();
}

void Session::require_room(Index floats) const {
  if (queue_->traits().in_host_memory) {
    host_limit(options_.memory, floats * float_size);
  } else {
    static_cast<void>(worker_->usable_bytes(*queue_, options_.device_memory, floats * float_size));
  }
}

void Session::read(const VolumeSource& source, Range slices, float* to) const {
  const Index slice = source.grid().slice_voxels();
  const auto read_into = [&](Range some, float* host) {
    tbb::parallel_for(some.begin, some.end, [&](Index z) {
      source.read(z, {host + (z - some.begin) * slice, std::size_t(slice)});
    });
  };
  if (queue_->traits().in_host_memory) return read_into(slices, to);
  if (source.array()) {
    return queue_->copy(&source.array()->values[slices.begin * slice], slices.size() * slice, to);
  }
  std::vector<float> buffer(std::min(staged_slices, slices.size()) * slice);
  for_each_piece(slices, staged_slices, [&](Range some) {
    read_into(some, buffer.data());
    queue_->copy(buffer.data(), some.size() * slice, to + (some.begin - slices.begin) * slice);
  });
}

void Session::write(const float* from, Index slice, Range slices,
                    const VolumeTarget& target) const {
  const auto write_from = [&](Range some, const float* host) {
    tbb::parallel_for(some.begin, some.end, [&](Index z) {
      target.write(z, {host + (z - some.begin) * slice, std::size_t(slice)});
    });
  };
  if (target.array()) {
    return queue_->copy(from, slices.size() * slice, &target.array()->values[slices.begin * slice]);
  }
  if (queue_->traits().in_host_memory) return write_from(slices, from);
  std::vector<float> buffer(std::min(staged_slices, slices.size()) * slice);
  for_each_piece(slices, staged_slices, [&](Range some) {
    queue_->copy(from + (some.begin - slices.begin) * slice, some.size() * slice, buffer.data());
    write_from(some, buffer.data());
  });
}

const float* Session::load(const VolumeSource& source, Memory& owner) const {
  if (in_place(source)) return source.array()->values.data();
  owner = queue_->allocate(source.grid().voxels());
  read(source, {0, source.grid().size[2]}, owner.get());
  return owner.get();
}

void Session::store(const float* voxels, const Grid& grid, const VolumeTarget& target) const {
  if (target.size()) require_size(*target.size(), grid);
  static_cast<void>(in_place(target));  // Refuses an array on another device.
  write(voxels, grid.slice_voxels(), {0, grid.size[2]}, target);
}

Index Session::slab_slices(const Slabs& slabs, Size3 size) const {
  const Queue::Traits traits = queue_->traits();
  const Index slice = size[0] * size[1];
  const auto staged = [&](const auto& ends) {
    return std::ranges::count_if(ends, [&](const auto* end) { return !in_place(*end); });
  };
  const Index with_halo = staged(task_.inputs) + slabs.scratch;
  const Index arrays = with_halo + staged(task_.outputs);
  const Index margin = std::min(2 * slabs.halo, size[2] - 1);

  // Slabs are short enough to report between, but long beside their halos.
  Index slices =
      std::max({Index(traits.voxels_per_piece / slabs.effort) / slice, 3 * margin, Index{1}});
  slices = std::min({slices, size[2], max_image_side - 1, traits.most_floats / slice - margin});
  if (slices < 1) throw InputError(fmt::format("a slab's slices do not fit on {}", device()));
  if (arrays == 0) return slices;

  const Index fixed = with_halo * margin * slice * float_size;
  const Index each = arrays * slice * float_size;
  // Asking a card what is free takes as long as smoothing does.
  const bool modest = options_.device_memory == 0 && fixed + slices * each <= Index{1} << 30;
  if (!traits.in_host_memory && modest) return slices;
  const Index limit = traits.in_host_memory
                          ? host_limit(options_.memory, fixed + each)
                          : worker_->usable_bytes(*queue_, options_.device_memory, fixed + each);
  return std::min(slices, (limit - fixed) / each);
}

void Session::stream(const Slabs& slabs, const std::function<void(const Pass&)>& work) const {
  const VolumeSource& first = *task_.inputs.front();
  const Size3 size = first.grid().size;
  for (const VolumeSource* in : task_.inputs) {
    if (in->grid().size == size) continue;
    throw InputError(fmt::format("{} has {} voxels, but {} has {}", first.name,
                                 fmt::join(size, " x "), in->name,
                                 fmt::join(in->grid().size, " x ")));
  }
  for (const VolumeTarget* out : task_.outputs) {
    if (out->size()) require_size(*out->size(), first.grid());
  }

  run([&] {
    const Range whole = slabs.slices.value_or(Range{0, size[2]});
    const Index slice = size[0] * size[1];
    const Index slices = std::min(slab_slices(slabs, size), whole.size());
    std::map<const void*, Memory> buffers;
    const auto buffer_for = [&](const void* end, Index count) {
      Memory& buffer = buffers[end];
      if (!buffer) buffer = queue_->allocate(std::min(count, size[2]) * slice);
      return buffer.get();
    };
    for_each_piece(whole, slices, [&](Range wanted) {
      report(double(wanted.begin - whole.begin) / double(whole.size()));
      const Range held =
          overlap({wanted.begin - slabs.halo, wanted.end + slabs.halo}, {0, size[2]});
      Pass pass{{int(size[0]), int(size[1]), int(size[2]), held, wanted}};
      for (const VolumeSource* in : task_.inputs) {
        float* buffer = in_place(*in) ? nullptr : buffer_for(in, slices + 2 * slabs.halo);
        if (buffer != nullptr) read(*in, held, buffer);
        pass.inputs.push_back(buffer != nullptr ? buffer
                                                : in->array()->values.data() + held.begin * slice);
      }
      for (const VolumeTarget* out : task_.outputs) {
        pass.outputs.push_back(in_place(*out) ? out->array()->values.data() + wanted.begin * slice
                                              : buffer_for(out, slices));
      }
      work(pass);
      for (const VolumeTarget* out : task_.outputs) {
        if (!in_place(*out)) write(buffer_for(out, slices), slice, wanted, *out);
      }
    });
  });
}

void refuse_non_finite(const VolumeSource& volume) {
  throw InputError(volume.name + " holds a voxel that is NaN or infinite");
}

}  // namespace conebeam
