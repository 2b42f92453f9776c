#pragma once

#include <filesystem>
#include <string_view>

namespace conebeam {

/// The folder that holds this library.
std::filesystem::path library_folder();

/// The address of a symbol in NAME.so, in the folder "conebeam" beside this library, or null if
/// this build has no such module. Throws Error if it is there but cannot be loaded. A module stays
/// loaded, because GPU run-times and HDF5 do not survive being unloaded.
void* module_symbol(std::string_view name, const char* symbol);

/// The same, for an extern "C" function of a known type.
template <class Function>
Function* module_entry(std::string_view name, const char* symbol) {
  return reinterpret_cast<Function*>(module_symbol(name, symbol));
}

}  // namespace conebeam
