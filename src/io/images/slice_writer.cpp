#include "io/images/slice_writer.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>

#include "support/cancel.hpp"

namespace conebeam::images {

Index Destination::workers(Index bytes_each) const {
  const Index memory = options.memory > 0 ? options.memory : Index{256} << 20;
  return std::clamp<Index>(memory / bytes_each, 1, tbb::this_task_arena::max_concurrency());
}

void Destination::for_each_in_parallel(
    Index count, Index floats, const std::function<void(Index, std::span<float>)>& work) const {
  std::atomic<Index> next = 0;
  tbb::parallel_for(Index{0}, std::min(count, workers(floats * Index{sizeof(float)})), [&](Index) {
    std::vector<float> buffer(floats);
    for (Index item = next++; item < count; item = next++) {
      if (tbb::is_current_task_group_canceling()) return;  // Another worker has failed.
      if (options.cancelled && options.cancelled()) throw Cancelled();
      work(item, buffer);
    }
  });
}

SliceWriter::SliceWriter(Destination to) : to_(std::move(to)), written_(to_.slices()) {}

void SliceWriter::write(Index z, std::span<const float> slice) {
  if (state_ != State::writing) refuse(to_.path, "takes no more slices");
  if (z < 0 || z >= to_.slices() || std::ssize(slice) != to_.channels * grid().slice_voxels()) {
    refuse(to_.path, "has {} slices of {} voxels, but was given slice {} with {}", to_.slices(),
           grid().slice_voxels(), z, slice.size());
  }
  check_cancelled();
  store(z, slice);
  written_[z] = true;
}

void SliceWriter::close(bool as_guest) {
  if (as_guest != to_.ticket.guest) {
    refuse(to_.path, "is committed by the process that started it, and handed over by the others");
  }
  if (state_ != State::writing) refuse(to_.path, "is already closed");
  state_ = State::closed;
}

void SliceWriter::prepare() {
  if (state_ == State::prepared) return;
  if (const auto gap = std::ranges::find_if(written_, std::logical_not()); gap != written_.end()) {
    throw Error(
        fmt::format("{}: slice {} was not written", to_.path.string(), gap - written_.begin()));
  }
  close(/*as_guest=*/false);
  complete();
  state_ = State::prepared;
}

void SliceWriter::commit() {
  prepare();
  state_ = State::closed;
  publish();
}

void SliceWriter::discard() {
  state_ = State::closed;
  const Temporary removed_at_once(to_.path, to_.ticket);
}

// A receipt has a byte for each slice, which says whether it was written, and then the values that
// finish_as_guest() returned.
std::string SliceWriter::hand_over() {
  close(/*as_guest=*/true);
  const std::vector<double> summary = finish_as_guest();
  return std::string(written_.begin(), written_.end())
      .append(reinterpret_cast<const char*>(summary.data()), std::span(summary).size_bytes());
}

void SliceWriter::accept(std::string_view receipt) {
  const std::size_t slices = written_.size();
  if (receipt.size() < slices || (receipt.size() - slices) % sizeof(double) != 0) {
    refuse(to_.path, "was given the receipt of another volume");
  }
  std::vector<double> summary((receipt.size() - slices) / sizeof(double));
  receipt.copy(reinterpret_cast<char*>(summary.data()), receipt.npos, slices);
  merge(summary);
  for (std::size_t z = 0; z < slices; ++z) {
    if (receipt[z] != 0) written_[z] = true;
  }
}

}  // namespace conebeam::images
