#include "device/cuda/fft.hpp"

#include <fmt/format.h>

#include <future>
#include <thread>

#include "conebeam/error.hpp"
#include "support/channel.hpp"

namespace conebeam::cuda {
namespace {

void check_fft(cufftResult status) {
  if (status != CUFFT_SUCCESS) throw Error(fmt::format("cuFFT failed with code {}", int(status)));
}

using Planning = std::packaged_task<cufftHandle()>;

/// Making a plan calls the driver's compiler, which leaks 560 bytes for each thread that calls it.
/// Every job has new threads, so one permanent thread makes all the plans.
Channel<Planning>& planner() {
  static const auto requests = [] {
    auto channel = std::make_shared<Channel<Planning>>();
    std::thread([channel] {
      while (auto planning = channel->pop({})) (*planning)();
    }).detach();
    return channel;
  }();
  return *requests;
}

cufftHandle make_plan(std::vector<int> shape, int count) {
  int card = 0;
  check(cudaGetDevice(&card), "querying the card");
  Planning planning([=]() mutable {
    select(card);
    cufftHandle plan = 0;
    check_fft(cufftPlanMany(&plan, int(shape.size()), shape.data(), nullptr, 1, 0, nullptr, 1, 0,
                            CUFFT_C2C, count));
    return plan;
  });
  auto plan = planning.get_future();
  planner().push(std::move(planning));
  return plan.get();
}

}  // namespace

Fft::Fft(std::vector<int> shape, int count, cudaStream_t stream)
    : Fft(make_plan(std::move(shape), count)) {
  check_fft(cufftSetStream(plan_, stream));
}

void Fft::forward(float2* signals) const {
  check_fft(cufftExecC2C(plan_, signals, signals, CUFFT_FORWARD));
}

void Fft::inverse(float2* signals) const {
  check_fft(cufftExecC2C(plan_, signals, signals, CUFFT_INVERSE));
}

}  // namespace conebeam::cuda
