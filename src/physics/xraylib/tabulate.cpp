// A program that the build runs. It writes the definitions of physics/materials.hpp, from xraylib,
// to the file that it is given.

#include <xraylib.h>

#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "physics/materials.hpp"

namespace {

using conebeam::physics::Curve;

struct Constituent {
  int element;
  double mass_fraction;
};

struct Composition {
  double density;
  std::vector<Constituent> constituents;
};

Composition nist_compound(const std::string& name) {
  compoundDataNIST* data = GetCompoundDataNISTByName(name.c_str(), nullptr);
  if (data == nullptr) throw std::runtime_error("xraylib does not know " + name);
  Composition found{data->density, {}};
  for (int k = 0; k < data->nElements; ++k) {
    found.constituents.push_back({data->Elements[k], data->massFractions[k]});
  }
  FreeCompoundDataNIST(data);
  return found;
}

Composition pure(int element) { return {ElementDensity(element, nullptr), {{element, 1}}}; }

/// Writes the sum over the elements, by mass, of a function of the element and the energy.
template <class Function>
void write_curve(std::ostream& out, const Composition& material, const Function& of_element) {
  out << "  {{";
  for (int k = 0; k < Curve::points; ++k) {
    double sum = 0;
    for (const auto [element, fraction] : material.constituents) {
      sum += fraction * of_element(element, k * Curve::step);
    }
    if (!(sum > 0)) throw std::runtime_error("xraylib lacks a value");
    out << sum << "F,";
  }
  out << "}},\n";
}

void write_material(std::ostream& out, const char* name, const Composition& material) {
  out << "const Material " << name << "{" << material.density << ",\n";
  for (const auto cross_section : {CS_Total, CS_Compt, CS_Rayl}) {
    // xraylib gives cm²/g, from 1 keV up.
    write_curve(out, material, [&](int element, double kev) {
      return 0.1 * material.density * cross_section(element, std::max(kev, 1.0), nullptr);
    });
  }
  // xraylib's momentum transfer is sin(θ/2) / λ, in 1/Å, and must be above zero.
  const auto transfer = [](double kev) { return std::max(kev / KEV2ANGST, 2e-3); };
  write_curve(out, material, [&](int element, double kev) {
    return SF_Compt(element, transfer(kev), nullptr) / AtomicWeight(element, nullptr);
  });
  write_curve(out, material, [&](int element, double kev) {
    const double form_factor = FF_Rayl(element, transfer(kev), nullptr);
    return form_factor * form_factor / AtomicWeight(element, nullptr);
  });
  out << "};\n";
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2) throw std::runtime_error("usage: conebeam_tabulate FILE");
  std::ofstream out(arguments[1]);
  out.exceptions(std::ios::failbit | std::ios::badbit);
  out << std::scientific << "#include \"physics/materials.hpp\"\n"
      << "namespace conebeam::physics::materials {\n";
  write_material(out, "water", nist_compound("Water, Liquid"));
  write_material(out, "bone", nist_compound("Bone, Cortical (ICRP)"));
  write_material(out, "aluminium", pure(13));
  write_material(out, "tungsten", pure(74));
  write_material(out, "caesium_iodide", nist_compound("Cesium Iodide"));
  out << "}\n" << std::flush;
} catch (const std::exception& fault) {
  std::cerr << fault.what() << '\n';
  return 1;
}
