#include "support/module.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <string>

#include "conebeam/error.hpp"

namespace conebeam {

std::filesystem::path library_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&library_folder), &library);
  return std::filesystem::path(library.dli_fname).parent_path();
}

void* module_symbol(std::string_view name, const char* symbol) {
  const auto path = library_folder() / "conebeam" / (std::string(name) + ".so");
  if (!std::filesystem::exists(path)) return nullptr;
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* address = module != nullptr ? dlsym(module, symbol) : nullptr;
  if (address == nullptr) throw Error(dlerror());
  return address;
}

}  // namespace conebeam
