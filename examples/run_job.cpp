// Does what `conebeam fdk SCAN -o OUT` does, with any options as NAME VALUE:
//
//     run_job scan/ volume.nii hu 0.02 axis-column auto

#include <conebeam/error.hpp>
#include <conebeam/job.hpp>
#include <iostream>

namespace cb = conebeam;

int main(int argc, char** argv) try {
  if (argc < 3 || argc % 2 == 0) throw cb::InputError("usage: run_job SCAN OUT [NAME VALUE]...");
  cb::ScanOptions options{.output = argv[2]};
  for (int k = 3; k < argc; k += 2) options.set(argv[k], argv[k + 1]);

  const cb::JobHooks hooks{.on_diagnostic = [](const cb::Diagnostic& diagnostic) {
    std::cerr << to_string(diagnostic.severity) << ": " << diagnostic << '\n';
  }};
  std::cout << to_json(cb::run(argv[1], options, hooks).report);
} catch (const cb::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
