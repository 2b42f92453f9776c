#pragma once

#include <algorithm>

#include "device/arithmetic_kernels.hpp"
#include "run/task.hpp"

namespace conebeam {

/// A task whose output has a layer for each view, which is a sum over the slices of a volume. Its
/// worker takes a tile's views in pieces that fit its scratch memory, and reports progress between
/// pieces.
class ViewSums : public Task {
 public:
  /// The work of one view.
  struct Cost {
    Index scratch_bytes;
    double samples;  ///< The time, as a number of bilinear samples of the device's projector.
  };

  /// A tile's slices, and a piece of its views.
  struct Piece {
    Range slices;
    const float* voxels;  ///< Starts at the first of `slices`.
    Range views;
    float* sums;  ///< Starts at the first of `views`.
  };

  ViewSums(const ArrayRef<const float>& volume, Size3 size, const ArrayRef<float>& out, Index views,
           Cost cost)
      : size_(size), cost_(cost) {
    layers = {0, views};
    layer_name = "view";
    sums = true;
    inputs = {{.layer_bytes = size[0] * size[1] * Index{sizeof(float)},
               .is_array = true,
               .place = volume.place,
               .array = reinterpret_cast<const std::byte*>(volume.values.data())}};
    outputs = {{.layer_floats = std::ssize(out.values) / views,
                .is_array = true,
                .place = out.place,
                .array = out.values.data()}};
  }

  [[nodiscard]] Region region_of(Range /*slab*/) const final { return {{0, size_[2]}}; }

  [[nodiscard]] Needs needs(const Queue& queue) const final {
    constexpr Index enough_to_fill_a_card = Index{256} << 20;
    return {.slab = layers.size(),
            .batch = size_[2],
            .layers_per_s = 10 * queue.traits().samples_per_piece / cost_.samples,
            .useful_spare_bytes =
                std::min(enough_to_fill_a_card, (longest_piece(queue) - 1) * cost_.scratch_bytes),
            .memory = [this, &queue](const TileShape& shape) {
              return queue.use_of(cost_.scratch_bytes + tile_bytes(shape.batch));
            }};
  }

  [[nodiscard]] std::unique_ptr<Worker> start(const WorkerContext& context) const final {
    return std::make_unique<Adder>(*this, context);
  }

 protected:
  using AddPiece = std::function<void(const Piece&)>;

  /// Prepares a queue for one tile, and returns the function that adds each piece to the sums.
  [[nodiscard]] virtual AddPiece start_tile(Queue& queue, const Piece& tile) const = 0;

  /// The bytes of the queue's memory that start_tile() takes for a number of slices.
  [[nodiscard]] virtual Index tile_bytes(Index /*slices*/) const { return 0; }

 private:
  class Adder final : public Worker {
   public:
    Adder(const ViewSums& task, const WorkerContext& context) : Worker(context), task_(task) {}

    void begin(const Tile& whole, const Operands& arrays) override {
      context_.queue.for_each({task_.outputs[0].layer_floats, whole.slab.size(), 1},
                              kernels::Fill{arrays.outputs[0], 0});
    }

    void add(const Tile& tile, const Operands& arrays) override {
      Piece piece{tile.region.layers, reinterpret_cast<const float*>(arrays.inputs[0]), tile.slab,
                  arrays.outputs[0]};
      const AddPiece add_piece = task_.start_tile(context_.queue, piece);
      const Index length = 1 + context_.shape.spare_bytes / task_.cost_.scratch_bytes;
      for_each_piece(tile.slab, length, [&](Range views) {
        if (context_.stop.stop_requested()) return;
        piece.views = views;
        add_piece(piece);
        piece.sums += views.size() * task_.outputs[0].layer_floats;
        context_.report(double(views.end - tile.slab.begin) / double(tile.slab.size()));
      });
    }

   private:
    const ViewSums& task_;
  };

  [[nodiscard]] Index longest_piece(const Queue& queue) const {
    const double views = queue.traits().samples_per_piece / cost_.samples;
    return Index(std::clamp(views, 1.0, double(layers.size())));
  }

  Size3 size_;
  Cost cost_;
};

}  // namespace conebeam
