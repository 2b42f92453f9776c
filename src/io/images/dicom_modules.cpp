#include "io/images/dicom_modules.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>

#include "io/text.hpp"

namespace conebeam::images::dicom {
namespace {

constexpr Tag character_set = 0x0008'0005;

Path first_file(const Path& file_or_series) {
  return is_directory(file_or_series) ? open_images(file_or_series)->files().front()
                                      : file_or_series;
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 128 && c != '\x1b'; });
}

/// A long string (PS3.5 6.2) has up to 64 characters, and neither control codes nor a backslash.
std::string description_of(const SeriesOptions& series) {
  if (!series.description) return disclaimer;
  constexpr std::string_view ending = "; not for diagnosis";
  constexpr std::size_t room = 64 - ending.size();
  const std::string& text = *series.description;
  const auto is_barred = [](unsigned char c) { return c < ' ' || c == '\\' || c == 0x7f; };
  if (text.size() > room || std::ranges::any_of(text, is_barred)) {
    throw InputError(fmt::format(
        "--series-description takes up to {} bytes, on one line and with no backslash", room));
  }
  return text + std::string(ending);
}

/// Declares the elements to be UTF-8, unless the patient's fields are in another character set.
void declare_utf8(std::vector<Element>& elements) {
  constexpr const char* utf8 = "ISO_IR 192";
  const auto declared = std::ranges::find(elements, character_set, &Element::tag);
  if (declared != elements.end() && trim(declared->value) == utf8) return;
  if (!std::ranges::all_of(elements, is_ascii, &Element::value)) {
    throw InputError(
        "--series-description must be plain ASCII here, because the fields of --patient-from are "
        "not in UTF-8");
  }
  if (declared != elements.end()) elements.erase(declared);
  elements.push_back({character_set, "CS", utf8});
}

}  // namespace

std::string decimal(double value) {
  std::string text;
  for (int digits = 15; text.empty() || text.size() > 16; --digits) {
    text = fmt::format("{:.{}g}", value + 0.0, digits);
  }
  return text;
}

std::string patient_id(const Path& file_or_series) {
  return text_at(parse(File(first_file(file_or_series))).header, 0x0010'0020);
}

std::vector<Element> patient_and_study(const std::optional<Path>& patient_from, const Uids& uids) {
  std::vector<Element> required{
      {0x0008'0020, "DA"},  // Study Date
      {0x0008'0030, "TM"},  // Study Time
      {0x0008'0050, "SH"},  // Accession Number
      {0x0008'0090, "PN"},  // Referring Physician's Name
      {0x0010'0010, "PN"},  // Patient's Name
      {0x0010'0020, "LO"},  // Patient ID
      {0x0010'0030, "DA"},  // Patient's Birth Date
      {0x0010'0040, "CS"},  // Patient's Sex
      {0x0020'0010, "SH"},  // Study ID
      {study_uid, "UI", uids.study()},
  };
  if (!patient_from) return required;

  const Path path = first_file(*patient_from);
  Contents contents = parse(File(path));
  if (contents.deflated) refuse(path, "its deflated transfer syntax is not read");
  Header& source = contents.header;
  if (source[study_uid].empty()) {
    refuse(path, "is not a DICOM file with a Study Instance UID, which --patient-from needs");
  }
  std::vector<Element> optional{
      {character_set, "CS"},  // Without it, the bytes would be other text.
      {0x0008'1030, "LO"},    // Study Description
      {0x0010'0021, "LO"},    // Issuer of Patient ID
  };
  std::erase_if(optional, [&](const Element& element) { return source[element.tag].empty(); });
  required.insert(required.end(), optional.begin(), optional.end());
  for (Element& element : required) element.value = source[element.tag];
  return required;
}

void add_series(std::vector<Element>& elements, const SeriesOptions& series, const Uids& uids) {
  const std::string description = description_of(series);
  if (!is_ascii(description)) declare_utf8(elements);
  const std::time_t seconds = series.time.value_or(std::time(nullptr));
  std::tm made{};
  localtime_r(&seconds, &made);
  const std::string date = fmt::format("{:%Y%m%d}", made);
  const std::string time = fmt::format("{:%H%M%S}", made);
  elements.insert(elements.end(), {
                                      {0x0008'0021, "DA", date},         // Series Date
                                      {0x0008'0023, "DA", date},         // Content Date
                                      {0x0008'0031, "TM", time},         // Series Time
                                      {0x0008'0033, "TM", time},         // Content Time
                                      {0x0008'0070, "LO"},               // Manufacturer
                                      {0x0008'103e, "LO", description},  // Series Description
                                      {series_uid, "UI", uids.series()},
                                      {0x0020'0011, "IS",
                                       std::to_string(series.number.value_or(1))},  // Series Number
                                      {0x0020'0060, "CS"},                          // Laterality
                                      {0x0020'1040, "LO"},  // Position Reference Indicator
                                  });
}

}  // namespace conebeam::images::dicom
