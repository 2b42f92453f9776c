#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "conebeam/options.hpp"

// A page that shows a scan or volumes in a browser. docs/viewer.md describes it.

namespace conebeam {

/// The arguments of `conebeam view`.
struct ViewJob {
  std::vector<std::filesystem::path> files;  ///< One scan, or one or two volumes.
  ScanOptions options{};  ///< The options of `conebeam fdk` for which suits_viewer() is true.
  int port = 0;           ///< 0 chooses any free port.
};

/// Whether the viewer accepts an option. It accepts the options that affect an FDK volume, but none
/// that names an output.
bool suits_viewer(const OptionInfo& option);

/// Serves the page on this computer's loopback address, from threads of its own, until it is closed
/// or destroyed. Files that the page saves go into the folder that was current when it started.
class Viewer {
 public:
  /// Reads only headers. Throws InputError for a bad file or option, or a port that is in use.
  explicit Viewer(const ViewJob& job);
  Viewer(const Viewer&) = delete;
  Viewer& operator=(const Viewer&) = delete;
  ~Viewer();

  /// The page's URL. It contains a random token, without which nothing is served.
  [[nodiscard]] const std::string& address() const { return address_; }

  /// Asks the desktop to show the page. Returns false if there is no `xdg-open` to ask.
  bool open_browser();

  /// Stops serving, and cancels any job that the page has started.
  void close();

 private:
  struct State;
  std::unique_ptr<State> state_;
  std::string address_;
};

}  // namespace conebeam
