// Some scanners' files can be read in more than one way, for instance with either sign of an
// offset. Each such ambiguity is a Ambiguity, and each way to read it is a Reading. This file
// chooses the readings whose geometry fits the views best.

#include "job/scan/questions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "calibrate/geometry_choice.hpp"
#include "conebeam/error.hpp"
#include "conebeam/orbit.hpp"

namespace conebeam::job {
namespace {

using calibration::GeometryChoice, calibration::GeometryChooser;
using scanners::Ambiguity, scanners::Reading, scanners::Vendor;

/// A difference between two readings of less than this, in pixels, does not matter.
constexpr double negligible = 0.5;

/// A scanner's record and the options, with one reading taken for each question.
struct Interpretation {
  Vendor vendor;
  ScanOptions options;
};

struct Answer {
  std::size_t reading = 0;
  std::optional<std::string> note;
  std::optional<Diagnostic> doubt;
  bool stale = true;  ///< The question must be asked again, because another answer has changed.
};

/// Copies those options that a reading may change, unless the user gave them.
void take_axis(const ScanOptions& from, const ScanOptions& user, ScanOptions& options) {
  if (user.geometry) return;
  if (!user.axis_column && from.axis_column) options.axis_column = from.axis_column;
  if (!user.axis_tilt && from.axis_tilt) options.axis_tilt = from.axis_tilt;
  if (!user.central_row && from.central_row) options.central_row = from.central_row;
}

/// Returns the plausible reading that fits best. A later reading must fit clearly better than an
/// earlier one, and a `remote` (unlikely) reading is taken only if no other is plausible.
std::size_t best_reading(const std::vector<Reading>& readings, const GeometryChoice& choice) {
  constexpr double clearly = 1.15;
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < readings.size(); ++i) {
    if (!choice.plausible[i]) continue;
    const bool as_likely = best && readings[i].remote == readings[*best].remote;
    if (!best || (as_likely && clearly * choice.misfit[i] < choice.misfit[*best])) best = i;
  }
  return best.value_or(0);
}

class AmbiguityResolver {
 public:
  AmbiguityResolver(const Scan& scan, const ScanInfo& info, const Location& location,
                    const scanners::ImageFacts& images, const AxisSearch& search)
      : location_(location),
        questions_(location.vendor->scan.questions),
        options_(info.options),
        images_(images),
        parallel_(scan.geometry.parallel()),
        chooser_(scan, search),
        answers_(questions_.size()) {}

  /// Takes the questions one at a time. A wrong reading of one can hide the answer to another, so
  /// they are asked again whenever an answer has changed.
  void run() {
    constexpr int most_rounds = 3;
    for (int round = 0; round < most_rounds; ++round) {
      for (std::size_t k = 0; k < answers_.size(); ++k) {
        if (!answers_[k].stale) continue;
        const Answer answer = ask(k);
        if (answer.reading != answers_[k].reading) {
          for (Answer& other : answers_) other.stale = true;
        }
        answers_[k] = answer;
        answers_[k].stale = false;
      }
    }
  }

  [[nodiscard]] const std::vector<Answer>& answers() const { return answers_; }

  [[nodiscard]] Interpretation interpret(const std::vector<Answer>& answers) const {
    Interpretation result{*location_.vendor, options_};
    for (std::size_t k = 0; k < answers.size(); ++k) {
      const Reading& reading = questions_[k].readings[answers[k].reading];
      if (reading.apply) reading.apply(result.vendor.scan);
    }
    apply_user_overrides(location_.user, result.vendor);
    take_axis(result.vendor.scan.options, location_.user, result.options);
    // A reading may set the direction of the scanner's own angles, unless the user or a search has
    // decided it.
    const auto direction = result.vendor.scan.options.direction;
    const bool settled = options_.direction && options_.direction != RotationSense::automatic;
    if (direction && !settled && !scanners::gives_angles(location_.user)) {
      result.options.direction = direction;
    }
    return result;
  }

  [[nodiscard]] Geometry geometry_of(const Interpretation& interpretation) const {
    scanners::ImageFacts images = images_;
    images.vendor = &interpretation.vendor.scan;
    return find_geometry(interpretation.options, images).geometry;
  }

 private:
  Answer ask(std::size_t k) {
    const Ambiguity& question = questions_[k];
    if (question.needs_cone_beam && parallel_) return {};
    std::vector<Geometry> candidates;
    std::vector<Answer> trial = answers_;
    for (std::size_t i = 0; i < question.readings.size(); ++i) {
      trial[k].reading = i;
      candidates.push_back(geometry_of(interpret(trial)));
    }
    // The readings may differ too little to matter, or the user's options may replace them all.
    const auto like_first = [&](const Geometry& g) {
      return chooser_.difference(candidates[0], g).shift < negligible;
    };
    if (std::ranges::all_of(candidates, like_first)) return {};

    using enum calibration::Evidence;
    const GeometryChoice choice =
        chooser_.choose(candidates, question.moves_source_plane ? planes : rays_and_planes);
    Answer answer{best_reading(question.readings, choice)};
    const Reading& taken = question.readings[answer.reading];
    const Reading* rival = nullptr;
    for (std::size_t i = 0; i < candidates.size() && rival == nullptr; ++i) {
      if (!choice.plausible[i]) continue;
      if (chooser_.difference(candidates[answer.reading], candidates[i]).blur >= negligible) {
        rival = &question.readings[i];
      }
    }
    if (std::ranges::count(choice.plausible, true) == 1) {
      answer.note = fmt::format("{}the views show that {}", question.subject, taken.meaning);
    } else if (rival == nullptr || (rival->remote && !taken.remote) ||
               (question.tie_is_harmless && choice.consistent)) {
      answer.note = fmt::format("{}it is taken that {}, and the views do not show otherwise",
                                question.subject, taken.meaning);
    } else {
      answer.doubt = {fmt::format("{}the views do not show whether {} or {}", question.subject,
                                  taken.meaning, rival->meaning),
                      question.cure, Severity::doubt};
    }
    return answer;
  }

  const Location& location_;
  const std::vector<Ambiguity>& questions_;
  ScanOptions options_;
  const scanners::ImageFacts& images_;
  bool parallel_;
  GeometryChooser chooser_;
  std::vector<Answer> answers_;
};

bool has_orbit(const Geometry& geometry) try {
  analyse_orbit(geometry);
  return true;
} catch (const InputError&) {
  return false;
}

}  // namespace

bool answer_questions(Scan& scan, ScanInfo& info, Location& location,
                      const scanners::ImageFacts& images, const AxisSearch& search) {
  if (location.vendor->scan.questions.empty() || !has_orbit(scan.geometry)) return false;
  AmbiguityResolver resolver(scan, info, location, images, search);
  resolver.run();
  for (const Answer& answer : resolver.answers()) {
    if (answer.note) info.notes.push_back(*answer.note);
    if (answer.doubt) info.warnings.push_back(*answer.doubt);
  }
  Interpretation found = resolver.interpret(resolver.answers());
  scan.geometry = resolver.geometry_of(found);
  info.options = std::move(found.options);
  take_axis(found.vendor.scan.options, location.user, info.settings.options);
  location.vendor->scan = std::move(found.vendor.scan);
  return std::ranges::any_of(resolver.answers(), [](const Answer& a) { return a.reading != 0; });
}

}  // namespace conebeam::job
