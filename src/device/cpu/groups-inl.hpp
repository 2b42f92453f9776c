// Sorts a tile's pillars by the rows and columns of one view that they read.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

/// A set of a tile's pillars, with one bit for each.
struct PillarSet {
  std::array<std::uint64_t, pillars / 64> words;

  template <class Work>
  HWY_INLINE void for_each(const Work& work) const {
    for (Index word = 0; word < std::ssize(words); ++word) {
      for (std::uint64_t bits = words[word]; bits != 0; bits &= bits - 1) {
        work(64 * word + std::countr_zero(bits));
      }
    }
  }
};

/// Holds three numbers for each pillar: its group, the first column that it reads, and its
/// crossings. The crossings are the number of columns that it reads, minus two. The numbers are
/// bytes, so that a few vectors cover a tile.
class PillarGroups {
 public:
  /// Stores the numbers of one vector of pillars, from pillar `first` on.
  HWY_INLINE void set(int first, Ints group, Ints left, Ints crossings) {
    const auto store = [](Ints values, std::uint8_t* to) HWY_ATTR {
      const auto bytes = hn::U8FromU32(hn::BitCast(hn::RebindToUnsigned<decltype(di)>(), values));
      hn::StoreU(bytes, hn::Rebind<std::uint8_t, decltype(di)>(), to);
    };
    store(group, group_ + first);
    store(left, left_ + first);
    store(crossings, crossings_ + first);
  }

  [[nodiscard]] HWY_INLINE Index left(Index pillar) const { return left_[pillar]; }
  [[nodiscard]] HWY_INLINE Index crossings(Index pillar) const { return crossings_[pillar]; }

  /// The columns that a group reads. If the group has no pillars, the range ends before it begins.
  [[nodiscard]] HWY_INLINE Range columns(int group) const {
    Bytes first = each(most_layer_columns);
    Bytes last = each(0);
    for (int p = 0; p < pillars; p += byte_lanes) {
      const auto member = load(group_ + p) == each(group);
      const Bytes left = load(left_ + p);
      first = hn::IfThenElse(member, hn::Min(first, left), first);
      last = hn::Max(last, hn::IfThenElseZero(member, left + load(crossings_ + p)));
    }
    return {-largest(each(0) - first), largest(last) + 2};
  }

  /// The pillars of a group that have from `least` to `most` crossings.
  [[nodiscard]] HWY_INLINE PillarSet select(int group, int least, int most) const {
    std::uint8_t bits[sizeof(PillarSet) + 8];  // StoreMaskBits may write eight bytes.
    for (int p = 0; p < pillars; p += byte_lanes) {
      const Bytes crossings = load(crossings_ + p);
      const auto wanted = hn::AndNot(crossings > each(most), crossings > each(least - 1));
      hn::StoreMaskBits(db, hn::And(load(group_ + p) == each(group), wanted), bits + p / 8);
    }
    static_assert(std::endian::native == std::endian::little);
    PillarSet set;
    std::memcpy(&set, bits, sizeof set);
    return set;
  }

 private:
  static constexpr hn::ScalableTag<std::int8_t> db{};
  static constexpr int byte_lanes = int(hn::MaxLanes(db));
  using Bytes = hn::Vec<decltype(db)>;

  static HWY_INLINE Bytes each(int value) { return hn::Set(db, std::int8_t(value)); }

  static HWY_INLINE Bytes load(const std::uint8_t* bytes) {
    return hn::BitCast(db, hn::Load(hn::RebindToUnsigned<decltype(db)>(), bytes));
  }

  static HWY_INLINE Index largest(Bytes values) {
    constexpr hn::ScalableTag<std::int16_t> d;
    const auto pairs = hn::BitCast(d, values);
    const auto high_bytes = hn::Max(pairs, hn::ShiftLeft<8>(pairs));
    return hn::GetLane(hn::MaxOfLanes(d, high_bytes)) >> 8;
  }

  HWY_ALIGN PerPillar<std::uint8_t> group_;
  HWY_ALIGN PerPillar<std::uint8_t> left_;
  HWY_ALIGN PerPillar<std::uint8_t> crossings_;
};

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
