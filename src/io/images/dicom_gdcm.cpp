// The module that encodes DICOM and decompresses its JPEG. This is the only file that sees GDCM.

#include <gdcmImage.h>
#include <gdcmSequenceOfFragments.h>
#include <gdcmSequenceOfItems.h>
#include <gdcmTrace.h>
#include <gdcmWriter.h>

#include <sstream>

#include "io/images/dicom.hpp"

namespace conebeam::images::dicom {
namespace {

/// Turns off GDCM's messages, since faults are reported by exceptions. The warnings of GDCM's own
/// libjpeg cannot be turned off.
void silence() {
  [[maybe_unused]] static const bool silenced = [] {
    gdcm::Trace::WarningOff();
    gdcm::Trace::ErrorOff();
    return true;
  }();
}

bool decompress(const std::string& syntax, const Frame& frame, std::string_view data,
                std::span<std::byte> out) try {
  silence();
  const gdcm::TransferSyntax known = gdcm::TransferSyntax::GetTSType(syntax.c_str());
  if (!known.IsValid() || !known.IsEncapsulated()) return false;

  gdcm::Fragment fragment;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
  fragment.SetByteValue(data.data(), std::uint32_t(data.size()));
  const gdcm::SmartPointer<gdcm::SequenceOfFragments> fragments = gdcm::SequenceOfFragments::New();
  fragments->AddFragment(fragment);
  gdcm::DataElement element{gdcm::Tag(pixel_data)};
  element.SetValue(*fragments);

  gdcm::Image image;
  image.SetNumberOfDimensions(2);
  image.SetColumns(frame.size.columns);
  image.SetRows(frame.size.rows);
  image.SetPixelFormat(gdcm::PixelFormat(1, 8 * bytes_of(frame.type), frame.stored_bits,
                                         frame.stored_bits - 1, frame.is_signed() ? 1 : 0));
  image.SetPhotometricInterpretation(gdcm::PhotometricInterpretation::MONOCHROME2);
  image.SetTransferSyntax(known);
  image.SetDataElement(element);
  return image.GetBuffer(reinterpret_cast<char*>(out.data())) &&
         image.GetBufferLength() == out.size();
} catch (const std::exception&) {
  return false;
}

void insert(std::span<const Element> elements, gdcm::DataSet& set) {
  for (const Element& element : elements) {
    const gdcm::VR vr = gdcm::VR::GetVRType(element.vr);
    gdcm::DataElement encoded(gdcm::Tag(element.tag), 0, vr);
    if (vr == gdcm::VR::SQ) {
      const gdcm::SmartPointer<gdcm::SequenceOfItems> sequence = gdcm::SequenceOfItems::New();
      for (const std::vector<Element>& contents : element.items) {
        gdcm::Item item;
        item.SetVLToUndefined();
        insert(contents, item.GetNestedDataSet());
        sequence->AddItem(item);
      }
      encoded.SetValue(*sequence);
      encoded.SetVLToUndefined();
    } else {
      std::string value = element.value;
      if (value.size() % 2 != 0) value += vr == gdcm::VR::UI ? '\0' : ' ';
      encoded.SetByteValue(value.data(), std::uint32_t(value.size()));
    }
    set.Replace(encoded);
  }
}

std::string encode(std::span<const Element> elements) {
  std::ostringstream stream;
  gdcm::Writer writer;
  insert(elements, writer.GetFile().GetDataSet());
  writer.GetFile().GetHeader().SetDataSetTransferSyntax(
      gdcm::TransferSyntax::ExplicitVRLittleEndian);
  writer.SetStream(stream);
  if (!writer.Write()) throw Error("GDCM could not encode a file");
  return std::move(stream).str();
}

}  // namespace

extern "C" const Codec conebeam_dicom_codec{decompress, encode};

}  // namespace conebeam::images::dicom
