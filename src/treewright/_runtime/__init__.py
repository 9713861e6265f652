"""What every layer needs: compilation, threads, progress, errors and atomic files."""
