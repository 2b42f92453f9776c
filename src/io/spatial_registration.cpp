// DICOM's Spatial Registration object. PS3.3 A.39.1 lists its modules, and C.20.2 defines its
// matrix.

#include <fmt/format.h>

#include "conebeam/registration.hpp"
#include "geometry/linear_algebra.hpp"
#include "io/images/dicom_modules.hpp"

namespace conebeam {
namespace images::dicom {
namespace {

using Item = std::vector<Element>;

Element sequence(Tag tag, std::vector<Item> items) { return {tag, "SQ", {}, std::move(items)}; }

/// One of the two series that are registered.
struct ReferencedSeries {
  ReferencedSeries(const ImageStack& stack, std::string_view role) : frame(stack.info().frame.uid) {
    if (frame.empty()) {
      throw InputError(fmt::format(
          "a Spatial Registration needs two DICOM series with frames of reference, and the {} "
          "volume is none",
          role));
    }
    patient = patient_id(stack.files().front());
    for (const Path& file : stack.files()) {
      const Header header = parse(File(file)).header;
      study = text_at(header, study_uid);
      series = text_at(header, series_uid);
      images.push_back({{0x0008'1150, "UI", text_at(header, sop_class_uid)},
                        {0x0008'1155, "UI", text_at(header, sop_instance_uid)}});
    }
  }

  /// Its item of a Referenced Series Sequence.
  [[nodiscard]] Item reference() const {
    return {{series_uid, "UI", series}, sequence(0x0008'114a, images)};
  }

  /// Its item of the Registration Sequence. The map takes its points to the registered frame.
  [[nodiscard]] Item registration(const Affine& map, const char* code, const char* meaning) const {
    std::string matrix;
    for (const auto& [g, offset] : map.rows) {
      for (const double value : {g.x, g.y, g.z, offset}) matrix += decimal(value) + '\\';
    }
    const Item type{
        {0x0008'0100, "SH", code}, {0x0008'0102, "SH", "DCM"}, {0x0008'0104, "LO", meaning}};
    const Item rigid{{0x0070'030c, "CS", "RIGID"}, {0x3006'00c6, "DS", matrix + R"(0\0\0\1)"}};
    return {{frame_uid, "UI", frame},
            sequence(0x0008'1140, images),  // Referenced Image Sequence
            sequence(0x0070'0309,           // Matrix Registration Sequence
                     {{sequence(0x0070'030a, {rigid}), sequence(0x0070'030d, {type})}})};
  }

  std::string frame, study, series, patient;
  std::vector<Item> images;
};

Affine inverse_of(const Affine& map) {
  const auto& [a, b, c] = map.rows;
  // The dual basis of the rows holds the columns of the inverse.
  const auto [x, y, z] = dual_basis(a.gradient, b.gradient, c.gradient);
  Affine inverse;
  for (int i = 0; i < 3; ++i) {
    const Vec3 row{x[i], y[i], z[i]};
    inverse.rows[i] = {row, -dot(row, {a.offset, b.offset, c.offset})};
  }
  return inverse;
}

/// Adds the Common Instance Reference module, which sorts the series by their studies.
void add_references(Item& elements, const ReferencedSeries& fixed, const ReferencedSeries& moving) {
  constexpr Tag referenced_series = 0x0008'1115;
  std::vector<Item> own{fixed.reference()};
  if (moving.study != fixed.study) {
    elements.push_back(sequence(
        0x0008'1200,
        {{{study_uid, "UI", moving.study}, sequence(referenced_series, {moving.reference()})}}));
  } else if (moving.series != fixed.series) {
    own.push_back(moving.reference());
  }
  elements.push_back(sequence(referenced_series, own));
}

}  // namespace
}  // namespace images::dicom

std::string to_spatial_registration(const Transform& transform, const ImageStack& fixed,
                                    const ImageStack& moving) {
  using namespace images::dicom;
  if (!rigid_motion(transform)) throw InputError("a Spatial Registration needs --model rigid");
  const ReferencedSeries target(fixed, "fixed");
  const ReferencedSeries source(moving, "moving");
  if (!target.patient.empty() && !source.patient.empty() && target.patient != source.patient) {
    throw InputError(
        "a Spatial Registration is filed under one patient, and the two series have "
        "different patient IDs");
  }
  const Uids uids(images::Ticket{});
  Item elements = patient_and_study(fixed.files().front(), uids);
  add_series(elements, {}, uids);
  add_references(elements, target, source);
  elements.insert(elements.end(), {
                                      {sop_class_uid, "UI", "1.2.840.10008.5.1.4.1.1.66.1"},
                                      {sop_instance_uid, "UI", uids.slice(0)},
                                      {0x0008'0060, "CS", "REG"},  // Modality
                                      {0x0020'0013, "IS", "1"},    // Instance Number
                                      {frame_uid, "UI", target.frame},
                                      {0x0070'0080, "CS", "REGISTRATION"},  // Content Label
                                      {0x0070'0081, "LO", disclaimer},      // Content Description
                                      {0x0070'0084, "PN"},  // Content Creator's Name
                                  });
  // The codes are those of PS3.16 CID 7100. Our transform runs from the fixed frame to the moving
  // one, and DICOM's matrix runs the other way.
  elements.push_back(
      sequence(0x0070'0308, {target.registration({}, "125021", "Frame of Reference Identity"),
                             source.registration(inverse_of(transform.affine), "125024",
                                                 "Image Content-based Alignment")}));
  return codec_for(fixed.files().front()).encode(elements);
}

}  // namespace conebeam
