#pragma once

namespace conebeam::cli {

/// From now on, SIGINT, SIGTERM and SIGHUP only set a flag, so that the work can stop and clean up.
void defer_interrupts();

bool interrupted();

/// Ends the process by the deferred signal, if there was one, so that a shell's loop stops too.
void resume_interrupt();

}  // namespace conebeam::cli
