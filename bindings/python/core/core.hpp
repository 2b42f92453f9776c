#pragma once

// The thin C++ layer under the Python package. The checks, conversions and documentation are in the
// package itself.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "conebeam/array.hpp"
#include "conebeam/fdk.hpp"
#include "threads.hpp"

namespace conebeam::python {

/// A message as a Python string. It may quote a file name that is not UTF-8.
inline nanobind::object text_of(const std::string& text) {
  return nanobind::steal(PyUnicode_DecodeUTF8(text.data(), Py_ssize_t(text.size()), "replace"));
}

}  // namespace conebeam::python

/// A diagnostic reaches Python as its text.
template <>
struct nanobind::detail::type_caster<conebeam::Diagnostic> {
  NB_TYPE_CASTER(conebeam::Diagnostic, const_name("str"))

  static handle from_cpp(const Value& diagnostic, rv_policy, cleanup_list*) noexcept {
    return conebeam::python::text_of(diagnostic.text()).release();
  }
};

namespace conebeam::python {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<ReleasedGil>;
using Floats = nb::ndarray<const float, nb::c_contig>;
using NumpyFloats = nb::ndarray<nb::numpy, float>;

/// An array that Python has lent to the library, on the host or on a GPU. This object keeps it
/// alive.
struct Borrowed {
  Floats array;
  Place place;

  [[nodiscard]] ArrayRef<const float> in() const { return {{array.data(), array.size()}, place}; }

  /// The package has checked that it may be written.
  [[nodiscard]] ArrayRef<float> out() const {
    return {{const_cast<float*>(array.data()), array.size()}, place};
  }
};

/// Gives values to NumPy with no copy.
inline NumpyFloats to_numpy(std::vector<float> values, Size3 size) {
  auto owner = std::make_unique<std::vector<float>>(std::move(values));
  float* data = owner->data();
  const nb::capsule capsule(
      owner.release(), [](void* held) noexcept { delete static_cast<std::vector<float>*>(held); });
  return {data, {std::size_t(size[2]), std::size_t(size[1]), std::size_t(size[0])}, capsule};
}

/// Returns a progress hook that calls `callback`, which is a Python function or None and must
/// outlive the work. If the callback returns False, the work is cancelled. KeyboardInterrupt, and
/// any exception from the callback, pass up through the library.
inline Progress progress_for(nb::handle callback) {
  return [callback](double done) {
    bool goes_on = true;
    with_gil([&] {
      check_signals();
      const nb::object answer = callback.is_none() ? nb::none() : callback(done);
      goes_on = answer.is_none() || bool(nb::bool_(answer));
    });
    return goes_on;
  };
}

/// Calls `callback`, which is a Python function or None, with each iteration's number and residual.
inline std::function<void(Index, double)> iteration_hook_for(nb::handle callback) {
  return [callback](Index iteration, double residual) {
    if (!callback.is_none()) with_gil([&] { callback(iteration, residual); });
  };
}

template <class Work>
auto without_gil(const Work& work) {
  const ReleasedGil released;
  return work();
}

void bind_geometry(nb::module_& module);
void bind_scans(nb::module_& module);
void bind_jobs(nb::module_& module);
void bind_methods(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_operations(nb::module_& module);

}  // namespace conebeam::python
