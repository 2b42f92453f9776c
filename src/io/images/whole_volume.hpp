#pragma once

// Stacks of images that are taken as volumes.

#include <string>

#include "conebeam/images.hpp"

namespace conebeam::images {

/// Whether a stack of several images states its pixel size, but not the distance between slices.
/// Its info then has the pixel width for that distance.
bool lacks_slice_spacing(const ImageStack& stack);

/// Refuses a stack that lacks its slice spacing. The message calls the stack `name`.
void require_slice_spacing(const ImageStack& stack, const std::string& name);

/// Whether the images state all three sides of their voxels.
bool states_spacing(const ImageStack& stack);

/// Refuses a stack that does not state all three sides of its voxels. The message ends with `cure`.
void require_spacing(const ImageStack& stack, const std::string& name, std::string_view cure);

/// A stack with no files, whose slices come from a function that any thread may call.
std::shared_ptr<const ImageStack> computed_stack(
    const Grid& grid, PixelType type, std::function<void(Index z, std::span<float> slice)> compute);

/// The same pixels and files under another description, such as another place in the world.
std::shared_ptr<const ImageStack> with_info(std::shared_ptr<const ImageStack> stack,
                                            ImageInfo info);

/// The part of a stack that lies on a grid, which must be a crop of the stack's own.
std::shared_ptr<const ImageStack> cropped_stack(std::shared_ptr<const ImageStack> stack,
                                                const Grid& part);

/// The files of a folder or a pattern if each is a volume of its own, and otherwise the path
/// itself.
std::vector<std::filesystem::path> separate_volumes(const std::filesystem::path& path);

/// Indexes any compressed stacks now, and not at their first read. Indexing takes seconds for each
/// gigabyte, and can be cancelled only on the caller's own thread.
void prepare_to_read(const ImageStack& stack);

/// Refuses a volume that does not fit in the free memory.
Volume read_whole(const ImageStack& stack);

}  // namespace conebeam::images
