#include "io/text.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <limits>
#include <utility>

namespace conebeam {
namespace {

/// Detects UTF-16 from a byte-order mark or two leading ASCII characters. Returns null for other
/// text.
const char* utf16_kind(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF")) return "UTF-16BE";
  const auto is_ascii = [&](std::size_t low) {
    return bytes[low] >= '\t' && bytes[low] <= '~' && bytes[low ^ 1U] == '\0';
  };
  if (bytes.size() < 4) return nullptr;
  if (is_ascii(0) && is_ascii(2)) return "UTF-16LE";
  return is_ascii(1) && is_ascii(3) ? "UTF-16BE" : nullptr;
}

std::string to_utf8(std::string bytes, const char* encoding) {
  std::string text(bytes.size() / 2 * 3, '\0');  // Two bytes become three at most.
  char* in = bytes.data();
  char* out = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t decoder = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(decoder) != -1) {
    iconv(decoder, &in, &unread, &out, &room);
    iconv_close(decoder);
  }
  if (unread > 0) {
    throw InputError(fmt::format("cannot be decoded as UTF-16 at byte {}; save it as UTF-8 text",
                                 bytes.size() - unread));
  }
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::string read_bytes(const std::filesystem::path& path, Index limit) {
  std::error_code error;
  const auto length = Index(std::filesystem::file_size(path, error));
  if (error) throw InputError("cannot be read: " + error.message());
  if (length > limit) throw InputError(fmt::format("is over the limit of {} MiB", limit >> 20));
  std::string bytes(length, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), length)) {
    throw InputError("cannot be read");
  }
  return bytes;
}

std::string read_text(const std::filesystem::path& path, Index limit) {
  std::string text = read_bytes(path, limit);
  if (const char* kind = utf16_kind(text)) text = to_utf8(std::move(text), kind);
  if (text.find('\0') != text.npos) {
    throw InputError("is not text in UTF-8 or UTF-16; save it as one of those");
  }
  return text.erase(0, text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blank = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blank), text.size()));
  return text.substr(0, text.find_last_not_of(blank) + 1);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (auto begin = text.find_first_not_of(separators); begin != std::string_view::npos;) {
    const auto end = text.find_first_of(separators, begin);
    pieces.push_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::optional<double> parse_number(std::string_view text) {
  std::string with_point;
  if (text.find(',') != text.npos) {
    std::ranges::replace(with_point = text, ',', '.');
    text = with_point;
  }
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = std::numeric_limits<double>::quiet_NaN();  // An out-of-range number stays NaN.
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return {};
  return value;
}

double finite_number(std::string_view text) {
  const auto value = parse_number(text);
  if (!value) throw InputError(excerpt(text) + " is not a number");
  if (!std::isfinite(*value)) throw InputError(excerpt(text) + " is not a finite number");
  return *value;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 40;
  std::string shown(text.substr(0, longest));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, ' ');
  return "'" + shown + (text.size() > longest ? "...'" : "'");
}

}  // namespace conebeam
