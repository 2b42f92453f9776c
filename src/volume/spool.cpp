#include "volume/spool.hpp"

#include <algorithm>
#include <utility>

namespace conebeam {

Spool::Spool(Index slices, std::optional<std::filesystem::path> folder)
    : folder_(std::move(folder)), records_(slices) {}

void Spool::store(Index z, std::span<const std::byte> bytes) {
  constexpr Index most_in_memory = Index{4} << 20;
  const Index size = std::ssize(bytes);
  const std::scoped_lock lock(mutex_);
  if (!folder_ || memory_bytes_ + size <= most_in_memory) {
    records_[z] = {size, {}, {bytes.begin(), bytes.end()}};
    memory_bytes_ += size;
    return;
  }
  if (!file_) file_.emplace(*folder_);
  file_->write(file_bytes_, bytes);
  records_[z] = {size, file_bytes_, {}};
  file_bytes_ += size;
}

void Spool::load(Index z, std::span<std::byte> out) const {
  const Record& record = records_[z];
  std::ranges::copy(record.in_memory, out.begin());
  if (record.offset) file_->read(*record.offset, out);
}

}  // namespace conebeam
