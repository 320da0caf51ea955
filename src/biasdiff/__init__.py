"""What did tuning do to my model's bias?"""
