-- Makes a sound of a rising whistle, a chord and a click in noise, draws its spectrogram, and takes the noise out.
package.path = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "?.lua;" .. package.path
local program = require "support.program"
local tocha = require "tocha"

local options = program.options("spectrogram", {
  program.DEVICE,
  { "frame", "N", "samples in each spectrum", default = 256 },
  { "samples", "N", "the sound's length, at 8000 a second", default = 16000 },
  { "file", "PNG", "where to write the picture, in place of printing it" },
}, { ... })
local RATE, NOISE = 8000, 0.2
tocha.set_default_device(options.device)
tocha.manual_seed(1)

local time = tocha.arange(options.samples) / RATE
local duration = options.samples / RATE
local function tone(cycles) return (2 * tocha.pi * cycles):sin() end

local whistle = tone(500 * time + 1500 * time ^ 2 / duration)
local chord = (2 * tone(1000 * time) + tone(1500 * time)) * time:gt(duration / 2)
local clean = whistle + chord
clean[options.samples // 4] = 30
local sound = clean + NOISE * tocha.randn_like(clean)

-- Each column is the spectrum of one frame.
local window = tocha.hann_window(options.frame)
local spectra = tocha.stft(sound, options.frame, { window = window })
local decibels = 20 * spectra:abs():clamp_min(0.1):log10()
program.try("", tocha.plot.image, decibels:flip(1), { file = options.file })

local frequencies = tocha.fft.rfftfreq(options.frame, 1 / RATE)
print(("the loudest frequency is %.0f Hz"):format(frequencies[spectra:abs():square():sum(2):argmax():item()]))

-- Noise is spread thinly over all frequencies, so what does not stand out from it is set to 0.
local floor = NOISE * window:norm()
local kept = spectra * spectra:abs():gt(2.5 * floor)
local cleaned = tocha.istft(kept, options.frame, { window = window, length = options.samples })
print(("the noise falls from %.3f to %.3f"):format((sound - clean):std():item(), (cleaned - clean):std():item()))
