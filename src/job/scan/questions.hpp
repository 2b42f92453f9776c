#pragma once

#include "conebeam/open.hpp"
#include "io/scanners/scan_geometry.hpp"
#include "job/scan/locate.hpp"

namespace conebeam::job {

/// Resolves the ambiguities of a scanner's files from the views. The answers go into the scanner's
/// record, the options and the scan's geometry, and each gives a note or a doubt. `search` says
/// which parts of the axis will be sought afterwards. Returns whether an answer changed the
/// geometry.
bool answer_questions(Scan& scan, ScanInfo& info, Location& location,
                      const scanners::ImageFacts& images, const AxisSearch& search);

}  // namespace conebeam::job
