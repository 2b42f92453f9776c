#include <fmt/format.h>

#include "commands.hpp"
#include "conebeam/error.hpp"
#include "console.hpp"

namespace conebeam::cli {
namespace {

void write_rabbitct_data(const SimulateArguments& arguments) {
  if (arguments.counts) throw InputError("--counts: a .rctd file holds filtered line integrals");
  for (const auto& input : {arguments.geometry.geometry, arguments.geometry.angles}) {
    if (input) check_output(arguments.output, {&*input, 1});
  }
  Geometry geometry = make_geometry(rabbitct::with_defaults(arguments.geometry));
  if (!arguments.geometry.geometry) geometry = rabbitct::wobbling(geometry);
  rabbitct::write_data_file(arguments.output, simulated_scan(arguments, geometry),
                            arguments.references, arguments.quiet);
}

}  // namespace

void run_simulate(const SimulateArguments& arguments) {
  if (rabbitct::names_data_file(arguments.output)) return write_rabbitct_data(arguments);
  if (arguments.references.largest || arguments.references.device) {
    throw InputError("--references and --reference-device need an output that ends in .rctd");
  }
  Console console({.quiet = arguments.quiet});
  const Geometry geometry = run(arguments, console.hooks());
  console.say(fmt::format("wrote {}: {}", arguments.output, summary(geometry)));
}

}  // namespace conebeam::cli
