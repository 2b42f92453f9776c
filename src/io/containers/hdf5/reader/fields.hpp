#pragma once

// Reads the small objects of a file for Hdf5File. An absent object gives an empty answer, and an
// object that exists but cannot be read throws Refusal.

#include <string>

#include "io/containers/hdf5/reader/handle.hpp"

namespace conebeam::scanners::hdf5 {

/// The handle is not valid if there is no such object, or if a link to it leads nowhere.
Handle open_object(const Handle& file, const std::string& name);

bool has_link(const Handle& file, const std::string& name);

/// Returns the names in a group, each ending in a zero byte.
std::string list_children(const Handle& file, const std::string& group);

/// These read the attribute of an object or, if `attribute` is empty, a dataset.
std::string read_string(const Handle& file, const std::string& object,
                        const std::string& attribute);
std::string read_doubles(const Handle& file, const std::string& object,
                         const std::string& attribute);

}  // namespace conebeam::scanners::hdf5
