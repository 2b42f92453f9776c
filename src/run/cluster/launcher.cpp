#include "run/cluster/launcher.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sched.h>
#include <strings.h>
#include <unistd.h>

#include <cstdlib>

#include "conebeam/error.hpp"
#include "support/module.hpp"

namespace conebeam::cluster {
namespace {

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

/// Returns the number of ranks that a launcher started. SLURM_NTASKS cannot be used for this,
/// because it is also set for a plain command in a batch script.
int launched_ranks() {
  const char* choice = std::getenv("CONEBEAM_MPI");
  if (choice != nullptr && strcasecmp(choice, "off") == 0) return 1;
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = std::getenv(variable)) return int(std::strtol(value, nullptr, 10));
  }
  return 1;
}

/// By default, Open MPI binds each of two ranks to a single core, but reading and writing need
/// many. This function gives the rank all of the launcher's cores, unless the user chose a binding.
void undo_default_binding(int ranks) {
  if (ranks > 2 || !is_set("OMPI_MCA_orte_bound_at_launch")) return;
  for (const char* choice : {"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_list",
                             "OMPI_MCA_rmaps_base_mapping_policy", "OMPI_MCA_orte_rankfile"}) {
    if (is_set(choice)) return;
  }
  cpu_set_t cores;
  if (sched_getaffinity(getppid(), sizeof(cores), &cores) != 0) return;
  sched_setaffinity(0, sizeof(cores), &cores);
}

}  // namespace

std::unique_ptr<Transport> join_launched_job() {
  const int ranks = launched_ranks();
  if (ranks < 2) return nullptr;
  const auto refusal = [&](std::string_view why) {
    return InputError(
        fmt::format("{} processes were launched, but {}. If each has its own scan and output, set "
                    "CONEBEAM_MPI=off",
                    ranks, why));
  };
  undo_default_binding(ranks);
  // The MPI module lies beside the library, not among the other modules, because packages must
  // never bundle the host's MPI.
  const auto path = library_folder() / "libconebeam_mpi.so";
  // Open MPI's own plug-ins look for its symbols globally.
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* start = module != nullptr ? dlsym(module, "conebeam_start_mpi") : nullptr;
  if (start == nullptr) throw refusal(fmt::format("this build has no MPI ({})", dlerror()));
  std::unique_ptr<Transport> transport(reinterpret_cast<decltype(&conebeam_start_mpi)>(start)());
  if (transport->size() != ranks) {
    transport->finalize();
    throw refusal("MPI does not connect them: use its own mpirun, or srun --mpi=pmix");
  }
  return transport;
}

}  // namespace conebeam::cluster
