#pragma once

#include <pugixml.hpp>
#include <string>

namespace conebeam::scanners {

/// Throws InputError if the XML is malformed, too long or too deeply nested. Entities are not
/// expanded.
pugi::xml_document parse_xml(std::string_view bytes);

/// Returns an element's name in lower case, without its namespace.
std::string local_name(pugi::xml_node element);

}  // namespace conebeam::scanners
