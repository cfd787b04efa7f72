//! Plots a sparsity pattern as a PNG image, in O(rows + entries).
//!
//! The matrix is binned into cells, and a cell's colour follows the logarithm of its density. The
//! lightest colour still contrasts with white, so a single entry among millions of rows is visible.

use std::io::{self, BufWriter};
use std::ops::Range;
use std::path::Path;

use super::{OutputKind, Writer, atomic};
use crate::cpu::Cpu;
use crate::error::Result;
use crate::host::alloc;
use crate::matrix::{MatrixRef, PatternView};
use crate::scalar::Scalar;

const LONG_SIDE_PIXELS: usize = 800;
const MIN_SIDE_PIXELS: usize = 96;
const MIN_CELL_PIXELS: usize = 2;
/// Cells of at least this size are separated by grid lines, so that entries can be counted.
const MIN_GRID_CELL_PIXELS: usize = 6;
const MARGIN_PIXELS: usize = 12;
/// The distance from the plot area to its frame.
const FRAME_OFFSET_PIXELS: usize = 3;
/// The colour map spans at least this ratio of densities, so that small differences look small.
const MIN_DENSITY_RATIO: f64 = 16.0;
const ENTRIES_PER_WORKER: usize = 1 << 16;

type Rgb = [u8; 3];
const BACKGROUND_COLOUR: Rgb = [255; 3];
const FRAME_COLOUR: Rgb = [150; 3];
/// From the lowest density to the highest.
const COLOUR_MAP: [Rgb; 3] = [[140, 195, 230], [40, 110, 180], [10, 25, 70]];

pub(super) fn write_spy<T: Scalar>(
    options: &Writer,
    path: &Path,
    a: MatrixRef<'_, T>,
) -> Result<()> {
    options.check_output(path, OutputKind::Spy)?;
    let cpu = &options.cpu;
    let mut converted = None;
    write_png(cpu, path, cpu.as_csr(a, &mut converted)?.pattern_view())
}

fn write_png(cpu: &Cpu, path: &Path, pattern: PatternView<'_>) -> Result<()> {
    let (rows, cols) = pattern.shape;
    let row_axis = Axis::new(rows, rows.max(cols));
    let col_axis = Axis::new(cols, rows.max(cols));
    let densities = compute_densities(cpu, pattern, row_axis, col_axis)?;
    let pixels = render_pixels(row_axis, col_axis, &densities)?;
    atomic::write_file(path, |file| {
        let width = col_axis.image_pixels() as u32;
        let height = row_axis.image_pixels() as u32;
        let mut encoder = png::Encoder::new(BufWriter::new(file), width, height);
        encoder.set_color(png::ColorType::Rgb);
        let mut image = encoder.write_header().map_err(io::Error::from)?;
        image.write_image_data(pixels.as_flattened()).map_err(io::Error::from)?;
        Ok(image.finish().map_err(io::Error::from)?)
    })
}

/// Maps the indices of one matrix dimension to cells, and pixels to cells.
#[derive(Clone, Copy)]
struct Axis {
    dimension: usize,
    cell_count: usize,
    cell_pixels: usize,
}

impl Axis {
    fn new(dimension: usize, max_dimension: usize) -> Self {
        let scaled_pixels =
            LONG_SIDE_PIXELS as u64 * dimension as u64 / max_dimension.max(1) as u64;
        let pixels = MIN_SIDE_PIXELS.max(scaled_pixels as usize);
        let cell_count = dimension.clamp(1, pixels / MIN_CELL_PIXELS);
        Self { dimension, cell_count, cell_pixels: pixels / cell_count }
    }

    fn plot_pixels(self) -> usize {
        self.cell_count * self.cell_pixels
    }

    fn image_pixels(self) -> usize {
        self.plot_pixels() + 2 * MARGIN_PIXELS
    }

    fn map_index_to_cell(self, index: usize) -> usize {
        (index as u64 * self.cell_count as u64 / self.dimension as u64) as usize
    }

    fn map_cell_to_indices(self, cell: usize) -> Range<usize> {
        let get_start = |cell: usize| {
            (cell as u64 * self.dimension as u64).div_ceil(self.cell_count as u64) as usize
        };
        get_start(cell)..get_start(cell + 1)
    }

    /// `None` in the margin and on a grid line.
    fn map_pixel_to_cell(self, pixel: usize) -> Option<usize> {
        let pixel = pixel.checked_sub(MARGIN_PIXELS).filter(|&pixel| pixel < self.plot_pixels())?;
        (self.cell_pixels < MIN_GRID_CELL_PIXELS || pixel % self.cell_pixels > 0)
            .then_some(pixel / self.cell_pixels)
    }

    /// The distance from `pixel` to the plot area, which is 0 inside it.
    fn measure_distance(self, pixel: usize) -> usize {
        let distance_after = (pixel + 1).saturating_sub(MARGIN_PIXELS + self.plot_pixels());
        MARGIN_PIXELS.saturating_sub(pixel).max(distance_after)
    }
}

/// The fraction of each cell's positions that are stored, in row-major order.
fn compute_densities(
    cpu: &Cpu,
    pattern: PatternView<'_>,
    row_axis: Axis,
    col_axis: Axis,
) -> Result<Vec<f64>> {
    let mut densities = alloc::zeroed::<f64>(row_axis.cell_count * col_axis.cell_count)?;
    let team = cpu.create_team(pattern.indices.len() / ENTRIES_PER_WORKER);
    team.for_each_chunk(&mut densities[..], col_axis.cell_count, |start, cells| {
        let rows = row_axis.map_cell_to_indices(start / col_axis.cell_count);
        for &col in &pattern.indices[pattern.offsets[rows.start]..pattern.offsets[rows.end]] {
            cells[col_axis.map_index_to_cell(col as usize)] += 1.0;
        }
        for (cell, count) in cells.iter_mut().enumerate().filter(|(_, count)| **count > 0.0) {
            *count /= rows.len() as f64 * col_axis.map_cell_to_indices(cell).len() as f64;
        }
    });
    cpu.check_cancelled()?;
    Ok(densities)
}

fn render_pixels(row_axis: Axis, col_axis: Axis, densities: &[f64]) -> Result<Vec<Rgb>> {
    let nonzero_densities = densities.iter().copied().filter(|&density| density > 0.0);
    let min_density = nonzero_densities.clone().fold(1.0, f64::min);
    let max_density = nonzero_densities.fold(0.0, f64::max);
    let log_range = (max_density / min_density).max(MIN_DENSITY_RATIO).ln();
    let render_pixel = |y: usize, x: usize| {
        let cell = row_axis.map_pixel_to_cell(y).zip(col_axis.map_pixel_to_cell(x));
        let density = cell.map_or(0.0, |(row, col)| densities[row * col_axis.cell_count + col]);
        let distance = row_axis.measure_distance(y).max(col_axis.measure_distance(x));
        if density > 0.0 {
            interpolate_colour(1.0 - (max_density / density).ln() / log_range)
        } else if distance == FRAME_OFFSET_PIXELS {
            FRAME_COLOUR
        } else {
            BACKGROUND_COLOUR
        }
    };
    let width = col_axis.image_pixels();
    let pixel_count = row_axis.image_pixels() * width;
    alloc::collect_exact((0..pixel_count).map(|index| render_pixel(index / width, index % width)))
}

/// The colour at `fraction`, from 0 to 1, of [`COLOUR_MAP`].
fn interpolate_colour(fraction: f64) -> Rgb {
    let position = fraction * (COLOUR_MAP.len() - 1) as f64;
    let index = (position as usize).min(COLOUR_MAP.len() - 2);
    std::array::from_fn(|channel| {
        let start = f64::from(COLOUR_MAP[index][channel]);
        let end = f64::from(COLOUR_MAP[index + 1][channel]);
        (start + (end - start) * (position - index as f64)) as u8
    })
}
