#include "run/scheduler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace conebeam {
namespace {

/// Until a lane has worked for this many seconds, start-up costs hide its speed.
constexpr double settling_s = 0.05;

/// A lane claims this fraction of its fair share, which leaves room to correct the estimate.
constexpr double claim_fraction = 0.6;

}  // namespace

double Scheduler::Lane::held() const {
  double layers = 0;
  for (const Range slab : slabs) layers += double(slab.size());
  return layers;
}

double Scheduler::Lane::partial() const {
  return slabs.empty() ? 0 : fraction * double(slabs.front().size());
}

double Scheduler::Lane::rate(double now) const {
  // The initial estimate counts as a short stretch of work, so measurement soon outweighs it.
  const double time = busy_s + (slabs.empty() ? 0 : now - since);
  const double done = double(completed) + partial();
  const double guess = std::min(expected.layers_per_s * settling_s, std::max(done, held()));
  return time > 0 ? (done + guess) / (time + guess / expected.layers_per_s) : expected.layers_per_s;
}

void Scheduler::Lane::clock(double now) {
  if (!slabs.empty()) busy_s += now - since;
  since = now;
}

Scheduler::Scheduler(Range layers, const std::vector<LaneSpeed>& lanes)
    : total_(layers.size()), pool_{layers} {
  for (const LaneSpeed& expected : lanes) lanes_.push_back({expected});
  // Every lane's first slab is reserved now. Otherwise the lane that starts first would take all of
  // a small job.
  for (int lane = 0; lane < std::ssize(lanes_); ++lane) lanes_[lane].reserved = take(lane, 0);
}

Range Scheduler::take(int lane, double now) {
  if (pool_.empty()) return {};
  Lane& self = lanes_[lane];
  const double rate = self.rate(now);
  const double backlog = self.held() - self.partial();
  double other_rates = 0;
  double other_work = 0;  // The layers in the pool, plus those that other lanes still have to do.
  bool fastest = true;
  for (const Range range : pool_) other_work += double(range.size());
  for (const Lane& other : lanes_) {
    if (&other == &self || other.dismissed) continue;
    other_rates += other.rate(now);
    other_work += other.held() - other.partial();
    fastest = fastest && rate >= other.rate(now);
  }

  Index count = std::min(self.expected.most_layers, pool_.front().size());
  if (other_rates > 0) {
    const double share = (other_work + backlog) * rate / (rate + other_rates) - backlog;
    const Index multiple = self.expected.layer_multiple;
    count = std::min(
        count,
        multiple * Index(std::max(std::ceil(claim_fraction * share / double(multiple)), 1.0)));
    const bool late = (backlog + double(count)) / rate > other_work / other_rates;
    if (late && !(fastest && self.slabs.empty())) return {};
  }
  const Range slab{pool_.front().begin, pool_.front().begin + count};
  pool_.front().begin = slab.end;
  if (pool_.front().empty()) pool_.pop_front();
  self.clock(now);
  self.slabs.push_back(slab);
  return slab;
}

std::vector<int> Scheduler::dismiss_stragglers(int lane, double now) {
  std::vector<int> dismissed;
  for (int k = 0; k < std::ssize(lanes_); ++k) {
    Lane& other = lanes_[k];
    const double to_finish = (other.held() - other.partial()) / other.rate(now);
    const double to_redo = other.held() / lanes_[lane].rate(now);
    if (other.slabs.empty() || to_finish < 1.2 * to_redo + settling_s) continue;
    pool_.insert(pool_.end(), other.slabs.begin(), other.slabs.end());
    other.slabs.clear();
    other.dismissed = true;
    dismissed.push_back(k);
    break;  // The claiming lane now has work, so one dismissal is enough.
  }
  return dismissed;
}

Scheduler::Answer Scheduler::claim(int lane, double now) {
  Lane& self = lanes_[lane];
  if (self.dismissed) return {.finished = true};
  if (!self.reserved.empty()) return {.layers = std::exchange(self.reserved, {})};
  Answer answer;
  if (pool_.empty() && self.slabs.empty()) answer.dismissed = dismiss_stragglers(lane, now);
  answer.layers = take(lane, now);
  answer.finished =
      answer.layers.empty() && pool_.empty() && std::ranges::all_of(lanes_, [&](const Lane& other) {
        return &other == &self || other.slabs.empty();
      });
  return answer;
}

void Scheduler::advance(int lane, double fraction, double now) {
  lanes_[lane].clock(now);
  lanes_[lane].fraction = fraction;
}

bool Scheduler::complete(int lane, double now) {
  Lane& self = lanes_[lane];
  if (self.dismissed) return false;
  advance(lane, 0, now);
  self.completed += self.slabs.front().size();
  self.slabs.pop_front();
  return true;
}

double Scheduler::fraction_done() const {
  double done = 0;
  for (const Lane& lane : lanes_) done += double(lane.completed) + lane.partial();
  return done / double(total_);
}

}  // namespace conebeam
