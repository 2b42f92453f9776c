#include <dlfcn.h>
#include <fmt/core.h>

#include "algorithm.hpp"
#include "conebeam/error.hpp"

namespace conebeam::rabbitct {
namespace {

/// The library is never closed: threads that it started may outlive its last function.
class Module final : public Algorithm {
 public:
  explicit Module(const std::filesystem::path& path)
      : name_(path.string()),
        library_(dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (library_ == nullptr) {
      throw InputError(fmt::format("the module {} cannot be loaded: {}", name_, dlerror()));
    }
    prepare_ = find("RCTPrepareAlgorithm");
    load_ = require("RCTLoadAlgorithm");
    backproject_ = require("RCTAlgorithmBackprojection");
    finish_ = require("RCTFinishAlgorithm");
    unload_ = require("RCTUnloadAlgorithm");
  }

  void prepare(GlobalData& shared) override {
    if (prepare_.address != nullptr) call(prepare_, shared);
  }

  void load(GlobalData& shared) override { call(load_, shared); }

  void backproject(GlobalData& shared) override {
    if (!backproject_.address(&shared)) fail(backproject_, fmt::format(" at view {}", shared.view));
  }

  void finish(GlobalData& shared) override { call(finish_, shared); }
  void unload(GlobalData& shared) override { call(unload_, shared); }

 private:
  struct Function {
    const char* name = nullptr;
    decltype(&RCTLoadAlgorithm) address = nullptr;
  };

  [[nodiscard]] Function find(const char* name) const {
    return {name, reinterpret_cast<decltype(Function::address)>(dlsym(library_, name))};
  }

  [[nodiscard]] Function require(const char* name) const {
    const Function function = find(name);
    if (function.address != nullptr) return function;
    throw InputError(
        fmt::format("the module {} lacks the function {}, which must have C linkage", name_, name));
  }

  void call(const Function& function, GlobalData& shared) const {
    if (!function.address(&shared)) fail(function, "");
  }

  [[noreturn]] void fail(const Function& function, const std::string& when) const {
    throw InputError(
        fmt::format("the module {} returned false from {}{}", name_, function.name, when));
  }

  std::string name_;
  void* library_;
  Function prepare_;
  Function load_;
  Function backproject_;
  Function finish_;
  Function unload_;
};

}  // namespace

std::unique_ptr<Algorithm> open_module(const std::filesystem::path& path) {
  return std::make_unique<Module>(path);
}

}  // namespace conebeam::rabbitct
