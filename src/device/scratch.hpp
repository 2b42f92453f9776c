#pragma once

// Host arrays that are too large for memory. Each is a temporary file that is mapped into memory,
// so kernels work on plain pointers. Work goes through the arrays in pieces, and their pages are
// returned to the system after each piece, so the process holds only a window of them.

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
  /// The arrays will never take much more than `window_bytes` of memory. No file is made yet.
  explicit Scratch(Index window_bytes);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] Index window_bytes() const { return window_bytes_; }

  /// Chooses and returns the folder for the files: the first of TMPDIR, `nearby` and /var/tmp that
  /// is on a disk with `bytes` free. Throws InputError if none is. Call it before allocating any
  /// array.
  std::filesystem::path choose_folder(Index bytes, const std::filesystem::path& nearby);

  /// A CPU queue whose allocate(), copy() and for_each() work on arrays in files, as well as on
  /// ordinary arrays. A kernel may read the layers on both sides of its element, but no further.
  [[nodiscard]] Queue& queue() const { return *queue_; }

  /// Calls `work` for consecutive runs of the `count` items, each of which touches `floats_each`
  /// floats of the arrays. A CancelScope can stop the work between runs.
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
  std::optional<PromptRelease> release_;  ///< Set once the folder has been chosen.
  std::list<Array> arrays_;
  std::unique_ptr<Queue> queue_;
};

/// Scratch::in_pieces(), or one run of all the items if there is no `scratch`.
void in_pieces(const Scratch* scratch, Index count, Index floats_each,
               const std::function<void(Range)>& work);

}  // namespace conebeam
