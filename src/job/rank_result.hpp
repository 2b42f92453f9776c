#pragma once

#include <string>
#include <vector>

#include "conebeam/job.hpp"
#include "run/cluster/serialise.hpp"

namespace conebeam {

template <class Archive>
void serialize(Archive& archive, StageReport& s) {
  archive(s.name, s.busy_s, s.bytes);
}
template <class Archive>
void serialize(Archive& archive, TimePart& p) {
  archive(p.name, p.seconds);
}
template <class Archive>
void serialize(Archive& archive, Activity& a) {
  archive(a.stage, a.lane, a.begin_s, a.end_s, a.bytes);
}
template <class Archive>
void serialize(Archive& archive, DeviceReport& d) {
  archive(d.name, d.kernel, d.slices);
}
template <class Archive>
void serialize(Archive& archive, Diagnostic& d) {
  archive(d.cause, d.cure, d.severity);
}
template <class Archive>
void serialize(Archive& archive, Report& r) {
  archive(r.wall_s, r.backproject_s, r.gups, r.bad_pixels, r.devices, r.stages, r.parts,
          r.bottleneck, r.activities, r.warnings);
}
template <class Archive>
void serialize(Archive& archive, RankReport& r) {
  archive(r.host, r.slices, r.lanes, r.steps, r.report);
}

namespace job {

/// What a rank sends to the root when its slices are written.
struct RankResult {
  RankReport rank;
  std::vector<std::string> receipts;  ///< From VolumeFile::hand_over(), for each shared file.
};

template <class Archive>
void serialize(Archive& archive, RankResult& r) {
  archive(r.rank, r.receipts);
}

}  // namespace job
}  // namespace conebeam
