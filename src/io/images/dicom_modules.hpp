#pragma once

// The groups of elements that every DICOM object of ours holds. PS3.3 calls them modules.

#include <charconv>

#include "io/images/dicom.hpp"

namespace conebeam::images::dicom {

inline constexpr const char* disclaimer = "conebeam: not for diagnosis";

inline constexpr Tag sop_class_uid = 0x0008'0016;
inline constexpr Tag sop_instance_uid = 0x0008'0018;
inline constexpr Tag study_uid = 0x0020'000d;
inline constexpr Tag series_uid = 0x0020'000e;
inline constexpr Tag frame_uid = 0x0020'0052;

/// A number as a decimal string, which has at most 16 characters.
std::string decimal(double value);

/// UIDs from random UUIDs, as in PS3.5 B.2. Their randomness is the ticket's, so all the processes
/// that write one series agree on them.
class Uids {
 public:
  explicit Uids(const Ticket& ticket) {
    for (const char& digit : ticket.id) {
      unsigned value = 0;
      std::from_chars(&digit, &digit + 1, value, 16);
      uuid_ = uuid_ << 4 | value;
    }
    const auto version_and_variant = [](unsigned bits) { return __uint128_t{bits} << 60; };
    uuid_ = (uuid_ & ~version_and_variant(0xf000c)) | version_and_variant(0x40008);
  }

  [[nodiscard]] std::string study() const { return numbered(0); }
  [[nodiscard]] std::string series() const { return numbered(1); }
  [[nodiscard]] std::string frame_of_reference() const { return numbered(2); }
  [[nodiscard]] std::string slice(Index z) const { return numbered(3 + z); }

 private:
  [[nodiscard]] std::string numbered(Index n) const { return fmt::format("2.25.{}", uuid_ ^ n); }

  __uint128_t uuid_ = 0;
};

/// The Patient ID of a file or a series, which may be empty.
std::string patient_id(const Path& file_or_series);

/// The patient and the study. Those of the file or series `patient_from` are copied. Without one,
/// the patient's fields are empty and the study is new.
std::vector<Element> patient_and_study(const std::optional<Path>& patient_from, const Uids& uids);

/// Adds the series' UID, date, number and description, and the equipment. Throws InputError for a
/// description that DICOM cannot hold beside the elements that are there already.
void add_series(std::vector<Element>& elements, const SeriesOptions& series, const Uids& uids);

}  // namespace conebeam::images::dicom
