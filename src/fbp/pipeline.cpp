// Each device has a lane of three threads, joined by pools of buffers:
//
//     source → read ═ staging buffers ═ compute ═ accumulators ═ write → sink
//
// so that one chunk is read while another is filtered and summed and the slab before is written.

#include "fbp/pipeline.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>

#include "conebeam/error.hpp"
#include "fbp/crew.hpp"
#include "fbp/dispatcher.hpp"
#include "fbp/exposure.hpp"
#include "geometry/footprint.hpp"
#include "support/channel.hpp"

namespace conebeam {
namespace {

/// What all lanes share.
struct Work {
  const FdkProblem& problem;
  const std::optional<Survey>& survey;
  VolumeSink& sink;
  Dispatcher dispatcher;
};

/// Whether a DeviceSource or DeviceSink is in the memory of a lane's device.
bool holds(const Assignment& assignment, const auto* end) {
  return end != nullptr && end->array.place.device == assignment.device->info().name;
}

class Lane {
 public:
  Lane(Work& work, int index, const Assignment& assignment, std::stop_token abort)
      : work_(work),
        index_(index),
        job_(work.survey ? work.survey->job : work.problem.job),
        plan_(assignment.plan),
        threads_(assignment.threads),
        reads_in_place_(holds(assignment, work.problem.on_device)),
        own_sink_(holds(assignment, dynamic_cast<DeviceSink*>(&work.sink))
                      ? static_cast<DeviceSink*>(&work.sink)
                      : nullptr),
        stop_(work.dispatcher.stop_source(index).get_token()),
        abort_(std::move(abort)),
        on_abort_(abort_, [source = work.dispatcher.stop_source(index)] { source.request_stop(); }),
        stream_(assignment.device->start({job_, plan_.capacity, timeline_, stop_})) {
    result_.bad_pixels.resize(job_.detector.rows);
    for (int k = 0; k < plan_.capacity.accumulators; ++k) free_accumulators_.push(k);
  }

  void read() {
    tbb::task_arena(plan_.readers).execute([&] {
      while (const std::optional<Range> slices = work_.dispatcher.claim(index_)) {
        read_slab({*slices, band_of(work_.problem.slice_rows, *slices)});
      }
    });
    chunks_.close();
  }

  void compute() {
    const Index views = std::ssize(job_.matrices);
    tbb::task_arena(threads_).execute([&] {
      std::optional<int> accumulator;
      while (const auto parcel = chunks_.pop(stop_)) {
        const auto& [slab, chunk, buffer] = *parcel;
        if (chunk.views.begin == 0) {
          accumulator = free_accumulators_.pop(stop_);
          if (!accumulator) break;
          stream_->begin(*accumulator, slab, exposure_of(slab.rows));
        }
        stream_->add(chunk);
        free_buffers_.push(buffer);
        if (chunk.views.end < views) {
          work_.dispatcher.advance(index_, double(chunk.views.end) / double(views));
        } else if (work_.dispatcher.complete(index_)) {
          stream_->end();
          slabs_.push({slab, *accumulator});
        }
      }
    });
    slabs_.close();
  }

  void write() {
    tbb::task_arena(plan_.writers).execute([&] {
      const Index voxels = job_.size[0] * job_.size[1];
      const HostBuffer buffer = stream_->allocate(plan_.writers * voxels * Index{sizeof(float)});
      const std::span slices(reinterpret_cast<float*>(buffer.get()), plan_.writers * voxels);
      while (const auto summed = slabs_.pop(abort_)) {
        write_slab(*summed, slices);
        free_accumulators_.push(summed->accumulator);
      }
    });
  }

  LaneResult finish() {
    result_.spans = timeline_.spans();
    return std::move(result_);
  }

 private:
  struct Parcel {
    Slab slab;
    Chunk chunk;
    std::byte* buffer;
  };

  struct Summed {
    Slab slab;
    int accumulator;
  };

  [[nodiscard]] BandExposure exposure_of(Range rows) const {
    BandExposure exposure = band_exposure(work_.problem.scan.exposure, job_.detector.columns, rows);
    if (work_.survey) work_.survey->amend(exposure, rows);
    return exposure;
  }

  /// The pool fills as it is used, so that the first chunk does not wait for all of it.
  std::optional<std::byte*> take_buffer() {
    if (std::ssize(buffers_) == staging_buffers) return free_buffers_.pop(stop_);
    const Index bytes = work_.problem.chunk_bytes(plan_.chunk_views,
                                                  reads_in_place_ ? 0 : plan_.capacity.band_rows);
    return buffers_.emplace_back(stream_->allocate(bytes)).get();
  }

  void read_slab(const Slab& slab) {
    const Index total = std::ssize(job_.matrices);
    for (Index first = 0; first < total; first += plan_.chunk_views) {
      const std::optional<std::byte*> buffer = take_buffer();
      if (!buffer) return;
      const Range views{first, std::min(first + plan_.chunk_views, total)};
      const Index bytes = work_.problem.chunk_bytes(views.size(), slab.rows.size());
      Chunk chunk;
      timeline_.time(Stage::read, bytes, [&] {
        chunk = work_.problem.read_chunk(views, slab.rows, *buffer, reads_in_place_);
      });
      chunks_.push({slab, chunk, *buffer});
    }
  }

  void write_slab(const Summed& summed, std::span<float> buffers) {
    const SlabSummary summary = stream_->wait(summed.accumulator);
    const Range slices = summed.slab.slices;
    const Index voxels = std::ssize(buffers) / plan_.writers;
    std::atomic<Index> next = 0;
    tbb::parallel_for(0, plan_.writers, [&](int writer) {
      const std::span<float> slice = buffers.subspan(writer * voxels, voxels);
      for (Index k = next++; k < slices.size() && !abort_.stop_requested(); k = next++) {
        if (own_sink_ != nullptr) {
          stream_->read(summed.accumulator, k,
                        own_sink_->array.values.subspan((slices.begin + k) * voxels, voxels));
          continue;
        }
        stream_->read(summed.accumulator, k, slice);
        timeline_.time(Stage::write, Index(slice.size_bytes()),
                       [&] { work_.sink.write(slices.begin + k, slice); });
      }
    });
    result_.slices += slices.size();
    result_.kernels.insert(summary.kernel);
    std::ranges::copy(summary.bad_pixels, &result_.bad_pixels[summed.slab.rows.begin]);
  }

  Work& work_;
  int index_;
  const FdkJob& job_;
  LanePlan plan_;
  int threads_;
  bool reads_in_place_;
  DeviceSink* own_sink_;   ///< The sink, if it is on this device.
  std::stop_token stop_;   ///< Ends reading and summing. Slabs that are complete still get written.
  std::stop_token abort_;  ///< Ends everything.
  std::stop_callback<std::function<void()>> on_abort_;
  Timeline timeline_;
  std::unique_ptr<FdkStream> stream_;
  std::vector<HostBuffer> buffers_;
  Channel<std::byte*> free_buffers_;
  Channel<Parcel> chunks_;
  Channel<int> free_accumulators_;
  Channel<Summed> slabs_;
  LaneResult result_;
};

}  // namespace

std::vector<LaneResult> run_pipeline(const FdkProblem& problem, const std::optional<Survey>& survey,
                                     std::span<const Assignment> assignments, VolumeSink& sink,
                                     const Progress& progress) {
  std::vector<LaneTraits> traits(assignments.size());
  std::ranges::transform(assignments, traits.begin(), &Assignment::traits);
  Work work{problem, survey, sink, {problem.slices, traits}};
  double done = 0;
  const auto report = [&] {
    done = std::max(done, work.dispatcher.fraction_done());
    if (progress && !progress(done)) throw Cancelled();
  };
  report();

  std::vector<std::optional<Lane>> lanes(assignments.size());
  Crew crew;  // After the lanes, so that its threads have ended before they go.
  for (int k = 0; k < std::ssize(lanes); ++k) {
    crew.spawn([&, k] {
      Lane& lane = lanes[k].emplace(work, k, assignments[k], crew.stop_token());
      crew.spawn([&lane] { lane.read(); });
      crew.spawn([&lane] { lane.write(); });
      lane.compute();
    });
  }
  while (!crew.wait_for(std::chrono::milliseconds(100))) report();
  report();

  std::vector<LaneResult> results;
  results.reserve(lanes.size());
  for (std::optional<Lane>& lane : lanes) results.push_back(lane->finish());
  return results;
}

}  // namespace conebeam
