#include "run/cluster/ring.hpp"

#include <algorithm>

#include "run/cluster/division.hpp"

namespace conebeam::cluster {
namespace {

[[noreturn]] void throw_out_of_step() {
  throw Error("the ranks have fallen out of step; give them all the same scan and kind of device");
}

}  // namespace

Range Ring::share(Index layers) const {
  return slices_of(cluster_.rank(), cluster_.size(), layers);
}

Index Ring::largest_share(Index layers) const { return divide_up(layers, cluster_.size()); }

// This is the ring algorithm of Thakur, Rabenseifner and Gropp (2005), for one piece of every share
// at a time. Each rank sends its own piece, and then passes on those that it receives, until the
// next rank has them all. So no link carries more than the array, however many ranks there are.
void Ring::all_gather(float* array, Index layers, Index layer_floats, Queue* holder) const {
  const int ranks = cluster_.size();
  // A late rank may have a piece from every other rank waiting, besides the two that it is
  // handling.
  const Index most = std::max<Index>(buffer_bytes / Index{sizeof(float)} / (ranks + 2), 1);
  const auto copy = [holder](const float* from, Index count, float* to) {
    if (count == 0) return;
    holder != nullptr ? holder->copy(from, count, to) : void(std::copy_n(from, count, to));
  };
  for_each_piece({0, largest_share(layers) * layer_floats}, most, [&](Range within) {
    const auto piece_of = [&](int rank) {
      const Range share = slices_of(rank, ranks, layers);
      const Index start = share.begin * layer_floats;
      const Index end = share.end * layer_floats;
      return Range{std::min(start + within.begin, end), std::min(start + within.end, end)};
    };
    const Range own = piece_of(cluster_.rank());
    std::string bytes;
    bytes.reserve(own.size() * sizeof(float) + sizeof(Call));
    bytes.resize(own.size() * sizeof(float));
    copy(array + own.begin, own.size(), reinterpret_cast<float*>(bytes.data()));
    for (int step = 1; step < ranks; ++step) {
      send(Call::piece, std::move(bytes));
      bytes = receive(Call::piece);
      const Range piece = piece_of((cluster_.rank() + ranks - step) % ranks);
      if (bytes.size() != piece.size() * sizeof(float)) throw_out_of_step();
      copy(reinterpret_cast<const float*>(bytes.data()), piece.size(), array + piece.begin);
    }
  });
}

void Ring::close() const {
  if (cluster_.is_root()) send(Call::close, {});
  static_cast<void>(receive(Call::close));
  if (!cluster_.is_root()) send(Call::close, {});
}

std::string Ring::broadcast(std::string bytes) const {
  if (!cluster_.is_root()) bytes = receive(Call::value);
  if (cluster_.rank() + 1 < cluster_.size()) send(Call::value, bytes);
  return bytes;
}

// The kind of call goes at the end of the message, so that the floats before it stay aligned.
void Ring::send(Call call, std::string bytes) const {
  bytes.push_back(char(call));
  cluster_.send_to_next(std::move(bytes));
}

std::string Ring::receive(Call call) const {
  std::string bytes = cluster_.receive_from_previous();
  if (!bytes.ends_with(char(call))) throw_out_of_step();
  bytes.pop_back();
  return bytes;
}

}  // namespace conebeam::cluster
