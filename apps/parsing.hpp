#pragma once

// Declarations for the files that include CLI11.

#include <CLI/CLI.hpp>

#include "conebeam/options.hpp"

namespace conebeam::cli {

/// Offers those of the library's options that are `wanted`.
void add_options(CLI::App& app, ScanOptions& options, bool (*wanted)(const OptionInfo&));

/// A subcommand, and the arguments with which `run` is called once they are parsed.
template <class Arguments>
std::pair<CLI::App&, Arguments&> add_command(CLI::App& app, const char* name, const char* summary,
                                             void (*run)(const Arguments&)) {
  auto arguments = std::make_shared<Arguments>();
  return {*app.add_subcommand(name, summary)->callback([=] { run(*arguments); }), *arguments};
}

/// A command's name, and the function that declares it and its options.
struct Declaration {
  std::string_view name;
  std::function<void(CLI::App&)> add;
};

/// The commands that work on volumes, from stats to stitch.
std::vector<Declaration> volume_commands();

}  // namespace conebeam::cli
