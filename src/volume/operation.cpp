#include "volume/operation.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "conebeam/error.hpp"
#include "device/array_checks.hpp"
#include "device/registry.hpp"
#include "run/executor.hpp"
#include "support/cancel.hpp"
#include "support/host.hpp"

namespace conebeam {
namespace {

/// Where a queue's own arrays are.
Place place_of(const Queue& queue) {
  return {queue.traits().in_host_memory ? std::string() : queue.device()};
}

/// Copies a volume from a source to a target, by way of a device.
void copy_volume(const VolumeSource& from, const VolumeTarget& to, const Queues& queues,
                 const Budgets& budgets) {
  const std::array sources{&from};
  const std::array targets{&to};
  // The whole volume has taken its share of the budget already, so slabs are kept to a few slices.
  const SlabNeeds needs{.most_slices = 8};
  const SlabWork copy = [](const Slab& slab) {
    slab.queue.copy(slab.inputs[0], slab.layers.wanted.size() * slab.layers.slice(),
                    slab.outputs[0]);
  };
  const SlabTask task(sources, targets, needs, copy);
  execute(task, queues, plan_task(task, queues, budgets), [](double) {
    check_cancelled();
    return true;
  });
}

}  // namespace

struct Processor::State {
  ProcessorOptions options;
  std::mutex mutex;
  /// The open devices, keyed by the device option and by the name of the work.
  std::map<std::pair<std::string, std::string_view>, std::shared_ptr<const DeviceGroup>> devices;
};

Processor::Processor(ProcessorOptions options) : state_(std::make_shared<State>()) {
  Budgets{options.memory, options.device_memory, options.threads}.validate();
  state_->options = std::move(options);
}

VolumeOperation::VolumeOperation(const Processor& processor, OperationSpec spec)
    : options_(processor.state_->options),
      budgets_{options_.memory,
               options_.device_memory,
               options_.threads,
               1,
               {.host = options_.least_memory}},
      spec_(std::move(spec)) {
  Place card;
  const auto note_place = [&](const auto* end) {
    if (end->array()) card = common_card(card, end->array()->place);
  };
  std::ranges::for_each(spec_.inputs, note_place);
  std::ranges::for_each(spec_.outputs, note_place);
  for (const VolumeTarget* out : spec_.outputs) {
    for (const VolumeSource* in : spec_.inputs) {
      if (in->array() && out->array()) require_apart(*in->array(), *out->array());
    }
  }

  const std::string request =
      spec_.light ? device_holding(options_.device, card) : device_for(options_.device, card);
  {
    const std::scoped_lock lock(processor.state_->mutex);
    auto& kept = processor.state_->devices[{request, spec_.work.name}];
    if (!kept) kept = std::make_shared<DeviceGroup>(request, spec_.work);
    devices_ = kept;
  }
  for (const Diagnostic& warning : devices_->warnings) warn(warning);
  queues_ = devices_->queues(card);
}

void VolumeOperation::stream(const SlabNeeds& needs, const SlabWork& work) const {
  const SlabTask task(spec_.inputs, spec_.outputs, needs, work);
  execute(task, queues_, plan_task(task, queues_, budgets_), options_.progress);
  queue().finish();
}

void VolumeOperation::check_budgets(const SlabNeeds& needs) const {
  const SlabWork none;
  static_cast<void>(
      plan_task(SlabTask(spec_.inputs, spec_.outputs, needs, none), queues_, budgets_));
}

void VolumeOperation::require_host() const {
  const auto on_card = [](const auto* end) {
    return end->array() && !end->array()->place.on_host();
  };
  if (std::ranges::any_of(spec_.inputs, on_card) || std::ranges::any_of(spec_.outputs, on_card)) {
    throw InputError(std::string(spec_.work.name) + " works on the host, so copy the arrays there");
  }
}

void VolumeOperation::reserve(MemoryUse use, Index output_slice) {
  const auto staged = [](const VolumeTarget* target) { return !target->array(); };
  Index slice = std::ranges::any_of(spec_.outputs, staged) ? output_slice : 0;
  Index working = 0;
  for (const VolumeSource* source : spec_.inputs) {
    if (!source->array()) slice = std::max(slice, source->grid().slice_voxels());
    working = std::max(working, source->working_bytes);
  }
  // copy_volume() needs at least one slice for its input and one for its output.
  const Index bytes = 2 * slice * Index{sizeof(float)};
  const MemoryUse passage = larger({.host = bytes + working}, queue().use_of(bytes));
  budgets_.require(queue(), larger(use + passage, budgets_.least));
  budgets_.least = {};
  if (budgets_.host > 0) budgets_.host = std::max<Index>(budgets_.host - use.host, 1);
  if (budgets_.device > 0) budgets_.device = std::max<Index>(budgets_.device - use.device, 1);
}

void VolumeOperation::run(const std::function<void()>& work) const {
  with_threads(thread_count(options_.threads), work);
  queue().finish();
}

void VolumeOperation::report(double done) const {
  if (std::this_thread::get_id() != thread_) return;
  if (options_.progress && !options_.progress(done)) throw Cancelled();
}

const float* VolumeOperation::load(const VolumeSource& source, Memory& owner) const {
  const Place own = place_of(queue());
  const auto& array = source.array();
  if (array && array->place.device == own.device) return array->values.data();
  const Index voxels = source.grid().voxels();
  owner = queue().allocate(voxels);
  if (array) {
    queue().copy(array->values.data(), voxels, owner.get());
  } else {
    copy_volume(source, ArrayRef(std::span(owner.get(), voxels), own), queues_, budgets_);
  }
  return owner.get();
}

void VolumeOperation::store(const float* voxels, const Grid& grid,
                            const VolumeTarget& target) const {
  if (target.size()) require_size(*target.size(), grid);
  if (target.array()) return queue().copy(voxels, grid.voxels(), target.array()->values.data());
  const ArrayRef from(std::span(voxels, grid.voxels()), place_of(queue()));
  copy_volume({from, grid}, target, queues_, budgets_);
}

void refuse_non_finite(const VolumeSource& volume) {
  throw InputError(volume.name + " holds a voxel that is NaN or infinite");
}

}  // namespace conebeam
