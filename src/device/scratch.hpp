#pragma once

// Arrays of the host that are too large for its memory. Each is a temporary file that is mapped
// into memory, so kernels work on plain pointers. Work goes through the arrays in pieces, and hands
// their pages back to the system after each, so that the process holds only a window of them.

#include <filesystem>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <span>

#include "device/queue.hpp"
#include "support/prompt_release.hpp"
#include "support/unnamed_file.hpp"

namespace conebeam {

class Scratch {
 public:
  /// The arrays never take much more than `window_bytes` of memory. It makes no file yet.
  explicit Scratch(Index window_bytes);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] Index window_bytes() const { return window_bytes_; }

  /// Must come before the first array. Of TMPDIR, `nearby` and /var/tmp, it takes the first that is
  /// on a disk with room for so many bytes, and returns it. Throws InputError if none is.
  std::filesystem::path choose_folder(Index bytes, const std::filesystem::path& nearby);

  /// The CPU, but its allocate(), copy() and for_each() are for arrays in files. They also take
  /// ordinary arrays. Kernels may read the layers on both sides of an element, and no further.
  [[nodiscard]] Queue& queue() const { return *queue_; }

  /// Calls `work` for runs of `count` items, each of which touches so many floats of the arrays.
  /// A CancelScope can stop it between them.
  void in_pieces(Index count, Index floats_each, const std::function<void(Range)>& work) const;

 private:
  class FileQueue;

  struct Array {
    Array(const std::filesystem::path& folder, Index floats);
    Array(const Array&) = delete;
    Array& operator=(const Array&) = delete;
    ~Array();

    UnnamedFile file;
    std::span<float> values;
  };

  Index window_bytes_;
  std::filesystem::path folder_;
  std::optional<PromptRelease> release_;  ///< From when the files come into use.
  std::list<Array> arrays_;
  std::unique_ptr<Queue> queue_;
};

/// Scratch::in_pieces(), or one run of all the items if there is no `scratch`.
void in_pieces(const Scratch* scratch, Index count, Index floats_each,
               const std::function<void(Range)>& work);

}  // namespace conebeam
