#include "device/opencl/card.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "conebeam/error.hpp"

namespace conebeam::opencl {
namespace {

constexpr const char* kernel_source =
#include "kernel_source.inc"
    ;

constexpr cl_image_format float_pixels{CL_R, CL_FLOAT};

}  // namespace

Card::Card(cl_device_id device) : id_(device) {
  const auto text = [&](auto name) { return query<std::string>(clGetDeviceInfo, device, name); };
  const auto word = [&](auto name) { return Index(query<cl_uint>(clGetDeviceInfo, device, name)); };
  const auto wide = [&](auto name) {
    return Index(query<cl_ulong>(clGetDeviceInfo, device, name));
  };
  const auto size = [&](auto name) {
    return Index(query<std::size_t>(clGetDeviceInfo, device, name));
  };
  const std::string model = text(CL_DEVICE_NAME);
  const auto require = [&](bool met, const char* otherwise) {
    if (!met) throw Error(fmt::format("{} {}", model, otherwise));
  };
  require(text(CL_DEVICE_OPENCL_C_VERSION) >= "OpenCL C 1.2", "is older than OpenCL 1.2");
  require(text(CL_DEVICE_PROFILE) == "FULL_PROFILE", "has only the embedded profile");
  require(word(CL_DEVICE_AVAILABLE) != 0, "is not available");
  require(size(CL_DEVICE_MAX_WORK_GROUP_SIZE) >= 16, "has work-groups of fewer than 16 items");

  limits_ = {.model = model,
             .gpu = (wide(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
             .in_host_memory = word(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
             .compute_units = word(CL_DEVICE_MAX_COMPUTE_UNITS),
             .memory = wide(CL_DEVICE_GLOBAL_MEM_SIZE),
             // The kernels index a buffer with int.
             .buffer_bytes = std::min(wide(CL_DEVICE_MAX_MEM_ALLOC_SIZE), Index{1} << 32),
             // A CPU reports more local memory than this, but that memory is only its cache.
             .local_bytes = std::min(wide(CL_DEVICE_LOCAL_MEM_SIZE), Index{64} << 10)};
  if (word(CL_DEVICE_IMAGE_SUPPORT) != 0) {
    limits_.image = {size(CL_DEVICE_IMAGE2D_MAX_WIDTH), size(CL_DEVICE_IMAGE2D_MAX_HEIGHT),
                     size(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE)};
  }
}

cl_context Card::context() const {
  const std::scoped_lock lock(mutex_);
  if (!context_) {
    const std::array<cl_context_properties, 3> properties{
        CL_CONTEXT_PLATFORM,
        query<cl_context_properties>(clGetDeviceInfo, id_, CL_DEVICE_PLATFORM)};
    context_.reset(create("opening the device", clCreateContext, properties.data(), 1, &id_,
                          nullptr, nullptr));
  }
  return context_.get();
}

Kernel Card::kernel(Variant variant, const char* name) const {
  const std::scoped_lock lock(mutex_);
  Program& program = programs_[variant];
  if (!program) program = build(variant);
  return {program.get(), name, id_};
}

Program Card::build(Variant variant) const {
  const char* source = kernel_source;
  Program program(
      create("loading the kernels", clCreateProgramWithSource, context(), 1, &source, nullptr));
  // Some drivers print a count of warnings unless -w stops them.
  const std::string options = fmt::format(
      "-cl-std=CL1.2 -cl-denorms-are-zero -w -D TEXTURE={:d} -D LOCAL_SIGNAL={:d} -D TILE_DEPTH={} "
      "-D MAX_BATCH_VIEWS={} -D ROOTS={} -D CORRECTING={:d}",
      variant.texture, variant.local_signal, tile_depth, max_batch_views, root_count,
      variant.correcting);
  const cl_int status = clBuildProgram(program.get(), 1, &id_, options.c_str(), nullptr, nullptr);
  if (status != CL_SUCCESS) {
    throw Error(fmt::format(
        "OpenCL failed to compile the kernels for {} (code {}):\n{}", limits_.model, status,
        query<std::string>(clGetProgramBuildInfo, program.get(), id_, CL_PROGRAM_BUILD_LOG)));
  }
  return program;
}

bool Card::has_float_images() const {
  const auto list = [&](cl_uint room, cl_image_format* formats) {
    cl_uint count = 0;
    check(clGetSupportedImageFormats(context(), CL_MEM_READ_WRITE, CL_MEM_OBJECT_IMAGE2D_ARRAY,
                                     room, formats, &count),
          "listing image formats");
    return count;
  };
  if (limits_.image[2] == 0) return false;
  std::vector<cl_image_format> formats(list(0, nullptr));
  list(cl_uint(formats.size()), formats.data());
  return std::ranges::any_of(formats, [](const cl_image_format& format) {
    return format.image_channel_order == float_pixels.image_channel_order &&
           format.image_channel_data_type == float_pixels.image_channel_data_type;
  });
}

Memory Card::make_float_images(Size3 size) const {
  const cl_image_desc shape{.image_type = CL_MEM_OBJECT_IMAGE2D_ARRAY,
                            .image_width = std::size_t(size[0]),
                            .image_height = std::size_t(size[1]),
                            .image_array_size = std::size_t(size[2])};
  return Memory(create("allocating images", clCreateImage, context(), CL_MEM_READ_WRITE,
                       &float_pixels, &shape, nullptr));
}

}  // namespace conebeam::opencl
