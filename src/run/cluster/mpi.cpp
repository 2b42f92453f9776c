#include <mpi.h>

#include <utility>

#include "run/cluster/transport.hpp"

namespace conebeam::cluster {
namespace {

class Mpi final : public Transport {
 public:
  Mpi() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  void all_gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    const auto count = int(own.size());
    MPI_Allgather(own.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE, MPI_COMM_WORLD);
  }

  void send(int to, int tag, std::string_view bytes) override {
    MPI_Send(bytes.data(), int(bytes.size()), MPI_BYTE, to, tag, MPI_COMM_WORLD);
  }

  void start_sending(int to, int tag, std::string bytes) override {
    outgoing_ = std::move(bytes);
    MPI_Isend(outgoing_.data(), int(outgoing_.size()), MPI_BYTE, to, tag, MPI_COMM_WORLD, &send_);
  }

  bool sending() override { return !is_done(send_); }

  std::optional<Message> poll() override {
    if (!incoming_) start_receiving();
    if (!incoming_ || !is_done(receive_)) return {};
    return std::exchange(incoming_, {});
  }

  void finalize() override {
    while (!is_done(receive_)) continue;
    MPI_Finalize();
  }

 private:
  static bool is_done(MPI_Request& request) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  }

  void start_receiving() {
    int arrived = 0;
    MPI_Message handle{};
    MPI_Status status;
    MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &arrived, &handle, &status);
    if (arrived == 0) return;
    int count = 0;
    MPI_Get_count(&status, MPI_BYTE, &count);
    incoming_ = {status.MPI_SOURCE, status.MPI_TAG, std::string(count, '\0')};
    MPI_Imrecv(incoming_->bytes.data(), count, MPI_BYTE, &handle, &receive_);
  }

  int rank_ = 0;
  int size_ = 1;
  std::string outgoing_;
  MPI_Request send_ = MPI_REQUEST_NULL;
  std::optional<Message> incoming_;
  MPI_Request receive_ = MPI_REQUEST_NULL;
};

}  // namespace

Transport* conebeam_start_mpi() { return new Mpi; }

}  // namespace conebeam::cluster
