use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;

use crate::{Result, ordinal};

/// Numbers the distinct [ordinals](crate::ordinal) of any number of arrays, by a slot for each value
/// in their range. The range grows as keys are admitted, and takes memory once they are grouped.
#[derive(Debug, Default)]
pub struct Slots {
    /// The least and greatest key admitted.
    range: Option<(i64, i64)>,
    /// One more than each key's group, at the place of its low bits. A power of two long, and no
    /// shorter than the range, so no two keys meet.
    slots: Vec<u32>,
    /// The key of each group.
    keys: Vec<i64>,
    null_group: Option<usize>,
}

/// The keys of one array, which [`Slots`] has admitted.
#[derive(Debug)]
pub struct SlotKeys {
    valid: Vec<i64>,
    nulls: Option<NullBuffer>,
}

impl SlotKeys {
    /// The bytes of memory that it holds.
    pub fn memory_size(&self) -> usize {
        size_of_val(&self.valid[..])
    }
}

impl Slots {
    /// So that every group's number fits in its slot.
    const MOST: u64 = 1 << 31;

    /// Widens the range to take in the array. `None`, with nothing changed, if its values have no
    /// ordinals of 64 bits or would make the range too wide to number.
    pub fn admit(&mut self, array: &dyn Array) -> Option<SlotKeys> {
        let mut valid = Vec::new();
        ordinal::append_valid(array, &mut valid).then_some(())?;
        if let Some((min, max)) = ordinal::extremes(&valid) {
            let (least, greatest) = self.range.unwrap_or((i64::MAX, i64::MIN));
            let (min, max) = (least.min(min as i64), greatest.max(max as i64));
            self.range = Some((max.abs_diff(min) < Self::MOST).then_some((min, max))?);
        }
        Some(SlotKeys {
            valid,
            nulls: array.nulls().filter(|nulls| nulls.null_count() > 0).cloned(),
        })
    }

    /// The number of values in the range.
    pub fn span(&self) -> u64 {
        self.range.map_or(0, |(min, max)| max.abs_diff(min) + 1)
    }

    /// The bytes of memory that it holds, once it has slots for the whole range.
    pub fn memory_size(&self) -> usize {
        self.slot_count() * size_of::<u32>() + self.keys.capacity() * size_of::<i64>()
    }

    /// The number of groups so far. Null has one.
    pub fn group_count(&self) -> usize {
        self.keys.len()
    }

    /// The group of each row. New groups take the next numbers.
    pub fn groups(&mut self, keys: &SlotKeys) -> Vec<usize> {
        let last = self.slot_count() - 1;
        if self.slots.len() <= last {
            self.slots = vec![0; last + 1];
            let known = self.keys.iter().enumerate();
            for (group, &key) in known.filter(|(group, _)| Some(*group) != self.null_group) {
                self.slots[key as usize & last] = group as u32 + 1;
            }
        }
        let (slots, known) = (&mut self.slots[..=last], &mut self.keys);
        let group = |&key: &i64| {
            let slot = &mut slots[key as usize & last];
            if *slot == 0 {
                known.push(key);
                *slot = known.len() as u32;
            }
            *slot as usize - 1
        };
        let valid: Vec<_> = keys.valid.iter().map(group).collect();
        let Some(nulls) = &keys.nulls else { return valid };
        let null_group = *self.null_group.get_or_insert_with(|| {
            known.push(0);
            known.len() - 1
        });
        let mut groups = vec![null_group; nulls.len()];
        nulls.valid_indices().zip(valid).for_each(|(row, group)| groups[row] = group);
        groups
    }

    /// The key of each group, as values of this type.
    pub fn keys(&self, data_type: &DataType) -> Result<ArrayRef> {
        let nulls =
            self.null_group.map(|null| (0..self.keys.len()).map(move |group| group != null));
        ordinal::to_array(data_type, &self.keys, nulls.map(NullBuffer::from_iter))
    }

    fn slot_count(&self) -> usize {
        (self.span() as usize).next_power_of_two()
    }
}
