// A sweep down through the slices joins the runs of each to those of the slice above. A component
// that does not reach the lower slice is complete, and gets its label. Otherwise its runs in the
// upper slice are linked to one in the lower. A sweep back up follows those links.

#include "volume/components.hpp"

#include <algorithm>

#include "support/cancel.hpp"

namespace conebeam::components {
namespace {

/// The index of a run in the slice below or, if it is negative, the bitwise complement of a label.
using Link = std::int32_t;

/// Calls `join` with the indices of each run and of each of the others that it touches, `rows`
/// away. With a `reach` of 1, runs also touch at their corners.
void for_each_contact(const std::vector<Run>& runs, const std::vector<Run>& others, int rows,
                      int reach, const auto& join) {
  Index first = 0;
  for (Index k = 0; k < std::ssize(runs); ++k) {
    const Run& run = runs[k];
    const int y = run.y + rows;
    while (first < std::ssize(others) &&
           std::pair(others[first].y, others[first].end + reach) <= std::pair(y, run.begin)) {
      ++first;
    }
    for (Index i = first;
         i < std::ssize(others) && others[i].y == y && others[i].begin < run.end + reach; ++i) {
      join(k, i);
    }
  }
}

/// The components that reach the lowest slice so far.
class Front {
 public:
  Front(Connectivity connectivity, const std::function<Label(const Component&)>& label_of)
      : reach_(connectivity == Connectivity::corners ? 1 : 0), label_of_(label_of) {}

  /// Moves down to a slice with these runs. Returns the links of the runs of the slice above.
  std::vector<Link> advance(std::vector<Run> runs) {
    // The new runs are numbered first, so a component's root is one of them if it has any.
    const auto count = Link(runs.size());
    for (Node& node : nodes_) node.parent += count;
    nodes_.insert(nodes_.begin(), count, Node{});
    for (Link k = 0; k < count; ++k) nodes_[k] = {runs[k].end - runs[k].begin, k, runs[k].marked};
    for_each_contact(runs, runs, -1, reach_, [&](Index a, Index b) { join(a, b); });
    for (int rows = -reach_; rows <= reach_; ++rows) {
      check_cancelled();
      for_each_contact(runs, runs_, rows, reach_, [&](Index a, Index b) { join(a, count + b); });
    }

    std::vector<Link> links(runs_.size());
    for (Link k = 0; k < std::ssize(links); ++k) {
      const Link top = root(count + k);
      links[k] = top < count        ? top
                 : top == count + k ? ~label_of_({nodes_[top].voxels, nodes_[top].marked})
                                    : links[top - count];
    }
    nodes_.resize(count);
    runs_ = std::move(runs);
    return links;
  }

 private:
  /// There is one for each run, and it never comes before its parent. A root has the totals of its
  /// component.
  struct Node {
    Index voxels = 0;
    Link parent = 0;
    bool marked = false;
  };

  Link root(Index k) {
    while (nodes_[k].parent != k) k = nodes_[k].parent = nodes_[nodes_[k].parent].parent;
    return Link(k);
  }

  void join(Index a, Index b) {
    const auto [low, high] = std::minmax({root(a), root(b)});
    if (low == high) return;
    nodes_[high].parent = low;
    nodes_[low].voxels += nodes_[high].voxels;
    nodes_[low].marked |= nodes_[high].marked;
  }

  int reach_;
  const std::function<Label(const Component&)>& label_of_;
  std::vector<Run> runs_;
  std::vector<Node> nodes_;
};

}  // namespace

Labelling::Labelling(Index slices, Connectivity connectivity,
                     const std::function<std::vector<Run>(Index)>& runs_in,
                     const std::function<Label(const Component&)>& label_of,
                     std::optional<std::filesystem::path> folder)
    : links_(slices, std::move(folder)) {
  Front front(connectivity, label_of);
  front.advance(runs_in(slices - 1));
  for (Index z = slices - 1; z >= 0; --z) {
    links_.put(z, front.advance(z > 0 ? runs_in(z - 1) : std::vector<Run>()));
  }
}

const std::vector<Label>& Labelling::next() {
  std::vector<Link> own = links_.get<Link>(z_++);
  for (Link& link : own) link = link < 0 ? ~link : labels_[link];
  return labels_ = std::move(own);
}

}  // namespace conebeam::components
