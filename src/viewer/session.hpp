#pragma once

#include <array>
#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "conebeam/viewer.hpp"
#include "viewer/background_task.hpp"
#include "viewer/http.hpp"
#include "viewer/inputs.hpp"
#include "viewer/live_scan.hpp"

namespace conebeam::viewer {

/// Everything that one viewer shows, and its work in progress.
struct Session {
  /// Throws InputError for a bad file or option.
  explicit Session(const ViewJob& job);

  /// Registers a request from a pane, and returns a function that says whether the request is no
  /// longer wanted. That happens once a later request has come from the same pane of the same page,
  /// or when the viewer is closing.
  std::function<bool()> register_request(const std::string& pane);

  std::filesystem::path folder = std::filesystem::current_path();  ///< Where new files go.
  std::string name;
  ReadingLimits reading;
  std::optional<LiveScan> scan;
  std::vector<OpenedVolume> volumes;
  std::mutex maxima_mutex;
  std::vector<std::array<Images, 3>> maxima;  ///< For each volume, once they have been asked for.
  std::mutex requests_mutex;
  /// The number of the latest request from each pane that is waiting for an answer.
  std::map<std::string, std::weak_ptr<std::atomic<Index>>> latest_requests;
  std::atomic<bool> closing = false;
  BackgroundTask task;  ///< The task uses the members above, so it must be destroyed first.
};

/// Answers a request of the page, whose path is relative to the page.
Response route(Session& session, const Request& request);

}  // namespace conebeam::viewer
