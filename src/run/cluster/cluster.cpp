#include "conebeam/cluster.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <thread>
#include <utility>

#include "conebeam/error.hpp"
#include "run/cluster/launcher.hpp"
#include "run/cluster/serialise.hpp"

namespace conebeam {

using namespace std::chrono_literals;
using cluster::Message, cluster::pack, cluster::unpack;

template <class Archive>
void serialize(Archive& archive, ExitStatus& status) {
  archive(status.code, status.error);
}

Cluster::Process::Process() {
  gethostname(host.data(), host.size() - 1);
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) != 0) return;
  while (!CPU_ISSET(first_core, &cores)) ++first_core;
}

Cluster::Cluster(std::function<bool()> interrupted) : interrupted_(std::move(interrupted)) {}

Cluster::~Cluster() = default;

void Cluster::join() {
  transport_ = cluster::join_launched_job();
  if (!transport_) return;
  rank_ = transport_->rank();
  const Process self;
  processes_.resize(transport_->size());
  transport_->all_gather(std::as_bytes(std::span(&self, 1)),
                         std::as_writable_bytes(std::span(processes_)));
}

LocalRank Cluster::local_rank() const {
  const Process& self = processes_[rank()];
  LocalRank local{0, 0, 0};
  for (int other = 0; other < size(); ++other) {
    if (processes_[other].host != self.host) continue;
    local.index += int(other < rank());
    local.on_host += 1;
    local.on_cores += int(processes_[other].first_core == self.first_core);
  }
  return local;
}

void Cluster::receive() {
  if (!transport_) return;
  while (std::optional<Message> message = transport_->poll()) {
    if (message->tag == data) {
      data_[message->from] = std::move(message->bytes);
    } else if (message->tag == ring) {
      from_previous_.push_back(std::move(message->bytes));
    } else if (message->tag == acknowledgement) {
      ++acknowledgements_;
    } else if (message->tag != failure) {
      last_order_ = Tag(message->tag);
    } else if (!failure_) {
      failure_ = unpack<ExitStatus>(message->bytes);
    }
  }
}

// MPI's own waits spin, and would take cores from the ranks that are still at work. This wait spins
// only as long as a message from a rank that is ready could take, and then sleeps between polls.
void Cluster::wait_until(const std::function<bool()>& done) {
  const auto patience = std::chrono::steady_clock::now() + 2ms;
  for (receive(); !done(); receive()) {
    std::chrono::steady_clock::now() < patience ? std::this_thread::yield()
                                                : std::this_thread::sleep_for(1ms);
  }
}

void Cluster::send_to_others(Tag tag, std::string_view bytes) {
  for (int other = 1; other < size(); ++other) transport_->send(other, tag, bytes);
}

bool Cluster::must_stop() {
  receive();
  return interrupted_() || failure_ || last_order_;
}

std::string Cluster::broadcast(std::string bytes) {
  if (is_root()) {
    send_to_others(data, bytes);
    return bytes;
  }
  wait_until([&] { return must_stop() || !data_.empty(); });
  if (must_stop()) throw Cancelled();
  return std::exchange(data_, {})[0];
}

std::vector<std::string> Cluster::gather(const std::string& bytes) {
  if (!is_root()) {
    transport_->send(0, data, bytes);
    return {};
  }
  wait_until([&] { return must_stop() || std::ssize(data_) == size() - 1; });
  if (must_stop()) throw Cancelled();
  std::vector<std::string> all;
  for (auto& [from, sent] : std::exchange(data_, {})) all.push_back(std::move(sent));
  return all;
}

void Cluster::send_to_next(std::string bytes) {
  if (!transport_) return from_previous_.push_back(std::move(bytes));
  if (must_stop()) throw Cancelled();
  transport_->start_sending((rank() + 1) % size(), ring, std::move(bytes));
  wait_until([&] { return !transport_->sending() || must_stop(); });
  if (transport_->sending()) throw Cancelled();
}

std::string Cluster::receive_from_previous() {
  wait_until([&] { return must_stop() || !from_previous_.empty(); });
  if (must_stop()) throw Cancelled();
  std::string bytes = std::move(from_previous_.front());
  from_previous_.pop_front();
  return bytes;
}

int Cluster::finish(ExitStatus own, void (*report)(const std::string&)) {
  if (!is_root()) return finish_on_other_rank(own);
  if (failure_ && !interrupted_()) own = *failure_;
  if (!own.error.empty()) report(own.error);
  if (!transport_) return own.code;
  // After a signal, some ranks may be dead, and would be waited for in vain.
  send_to_others(interrupted_() ? abandon : stop);
  wait_until([&] {
    return interrupted_() || (!transport_->sending() && acknowledgements_ == size() - 1);
  });
  if (interrupted_()) return own.code;
  send_to_others(finalize);
  transport_->finalize();
  return own.code;
}

// A launcher kills the whole job when any rank exits with an error, so no rank may do that before
// rank 0 has removed the partial output and printed the reason.
int Cluster::finish_on_other_rank(const ExitStatus& own) {
  if (own.code != 0 && !last_order_) {
    const auto error = fmt::format("rank {} on {}: {}", rank(), host(rank()), own.error);
    transport_->send(0, failure, pack(ExitStatus{own.code, error}));
  }
  wait_until([&] { return last_order_ || interrupted_(); });
  // After a signal, rank 0 may be dead.
  const auto deadline = std::chrono::steady_clock::now() + 5s;
  wait_until([&] { return last_order_ || std::chrono::steady_clock::now() > deadline; });
  if (last_order_ != stop) return 1;
  wait_until([&] { return !transport_->sending() || interrupted_(); });
  transport_->send(0, acknowledgement, {});
  wait_until([&] { return last_order_ == finalize || interrupted_(); });
  if (last_order_ != finalize) return 1;
  transport_->finalize();
  return 0;
}

}  // namespace conebeam
